# Always the likeliest token: the same text on every run.
version: 1
stages:
  - native: greedy
