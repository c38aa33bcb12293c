// An AssemblyScript guest that uses its collector, strings, closures and SIMD.
export function run(seed: i32): i64 {
  const counts = new Map<string, i32>();
  const values = new Array<f32>();
  for (let i = 0; i < 2000; i++) {
    const lanes = f32x4.sqrt(f32x4(<f32>i, <f32>seed, 2, 3));
    values.push(f32x4.extract_lane(lanes, 0) * Mathf.sin(f32x4.extract_lane(lanes, 1) * <f32>i));
  }
  values.sort((a: f32, b: f32): i32 => i32(a > b) - i32(a < b));
  let hash: i64 = 0;
  for (let i = 0; i < values.length; i++) {
    const name = (<i32>values[i]).toString();
    counts.set(name, counts.has(name) ? counts.get(name) + 1 : 1);
    hash = hash * 31 + counts.get(name) + name.length;
  }
  return hash;
}
