/** @import { Schema } from "../types" */

/** @param {unknown} schema */
function hasSecret(schema) {
  return JSON.stringify(schema ?? {}).includes('"writeOnly":true');
}

/**
 * Whether a parameter, or a part of it, may be marked writeOnly. A mark elsewhere in the schema counts for all.
 * @param {Schema | undefined} schema that of the stage
 * @param {string} name
 */
export function isSecret(schema, name) {
  const { properties = {}, additionalProperties, ...rest } = schema ?? {};
  return hasSecret(Object.hasOwn(properties, name) ? properties[name] : additionalProperties) || hasSecret(rest);
}
