# Varied prose: XTC, as a Wasm plugin, now and then drops the most predictable words.
version: 1
stages:
  - native: penalties
    params: {last_n: 64, repeat: 1.05}
  - native: min_p
    params: {p: 0.05}
  - wasm: xtc
    params: {probability: 0.3, threshold: 0.15}
  - native: temperature
    params: {t: 0.7}
  - native: dist
