# The default chain of llama.cpp's tools.
version: 1
stages:
  - native: top_k
    params: {k: 40}
  - native: top_p
    params: {p: 0.95}
  - native: min_p
    params: {p: 0.05}
  - native: temperature
    params: {t: 0.8}
  - native: dist
