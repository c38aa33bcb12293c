# Every stage is a plugin: four in C or Rust, and two in Go. Replacing each `wasm` with `native`
# gives the same text.
version: 1
stages:
  - wasm: dry
    params: {multiplier: 0.8, breakers: []}
  - wasm: top_n_sigma
    params: {n: 3}
  - wasm: min_p
    params: {p: 0.02}
  - wasm: top_a
    params: {a: 0.1}
  - wasm: xtc
    params: {probability: 0.5}
  - wasm: mirostat
