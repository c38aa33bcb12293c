# Keeps surprisal steady over a long text: Mirostat 2, as a Wasm plugin, truncates and picks the token.
version: 1
stages:
  - native: temperature
    params: {t: 0.8}
  - wasm: mirostat
    params: {version: 2, tau: 5, eta: 0.1}
