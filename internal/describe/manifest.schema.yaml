# The manifest's JSON Schema, less what ManifestSchema adds from the catalogue of stages.
$schema: http://json-schema.org/draft-07/schema#
title: wasmsample manifest
type: object
required: [stages]
additionalProperties: false
properties:
  $schema: {type: string, description: where an editor finds this schema}
  version: {const: 1, description: the version of the format}
  seed: {type: integer, description: "for every stage that draws; absent or -1 is random"}
  stages:
    description: in the order that they run; the last must select a token
    type: array
    minItems: 1
    maxItems: 256
    items:
      type: object
      oneOf: [{required: [native]}, {required: [wasm]}]
      dependencies: {sha256: [wasm], limits: [wasm], on_fault: [wasm]}
      additionalProperties: false
      properties:
        native: {description: the name of a built-in stage}
        wasm: {type: string, description: "a bundled plugin, or the path of a module, relative to the manifest"}
        params: {type: [object, "null"], description: the stage's parameters}
        sha256: {type: string, pattern: "^[0-9a-fA-F]{64}$", description: the digest that the module must have}
        on_fault: {enum: [fail], description: what a plugin's fault does to the sequence}
        limits:
          type: object
          additionalProperties: false
          properties:
            memory: {type: [string, integer], description: "the most that one instance may use, such as 32MiB"}
