/** @import { Schema } from "../types" */

/** @param {unknown} schema */
function hasSecret(schema) {
  return JSON.stringify(schema ?? {}).includes('"writeOnly":true');
}

/**
 * Whether a parameter, or a part of it, may be marked writeOnly. A mark outside the properties, such as in
 * allOf, makes every parameter count as secret.
 * @param {Schema | undefined} schema the stage's schema
 * @param {string} name
 */
export function isSecret(schema, name) {
  const { properties = {}, additionalProperties, ...rest } = schema ?? {};
  return hasSecret(Object.hasOwn(properties, name) ? properties[name] : additionalProperties) || hasSecret(rest);
}
