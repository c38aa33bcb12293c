# Steady surprise over a long text: Mirostat 2, as a Wasm plugin, cuts and draws.
version: 1
stages:
  - native: temperature
    params: {t: 0.8}
  - wasm: mirostat
    params: {version: 2, tau: 5, eta: 0.1}
