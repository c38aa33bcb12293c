# Varied prose: XTC, as a Wasm plugin, sometimes removes the most likely tokens.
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
