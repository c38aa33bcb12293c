# For facts and code: few candidates, with a mild repetition penalty against loops.
version: 1
stages:
  - native: penalties
    params: {last_n: 128, repeat: 1.1, include_prompt: false}
  - native: top_k
    params: {k: 20}
  - native: top_p
    params: {p: 0.8}
  - native: temperature
    params: {t: 0.3}
  - native: dist
