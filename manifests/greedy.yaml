# Always picks the most likely token, so every run gives the same text.
version: 1
stages:
  - native: greedy
