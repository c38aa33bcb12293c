// A guest for which clang emits SIMD, bulk memory, a jump table, indirect calls and conversions.
static float values[4096], copies[4096];

static long long twice(long long x) { return x * 2 + (signed char)x; }
static long long third(long long x) { return x / 3 - (short)x; }
static long long (*volatile steps[])(long long) = {twice, third};

static long long fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__attribute__((export_name("run"))) long long run(int seed) {
  __builtin_memset(copies, 0, (unsigned)seed * sizeof(float));
  for (int i = 0; i < 4096; i++) values[i] = __builtin_sqrtf((float)(i * seed)) * 0.5f;
  __builtin_memcpy(copies + 9, values, (unsigned)(4000 - seed) * sizeof(float));
  long long sum = fibonacci(seed % 20);
  for (int i = 0; i < 4096; i++) {
    switch ((int)copies[i] % 6) {
      case 0: sum = steps[i & 1](sum % 1000003); break;
      case 1: sum ^= i; break;
      case 2: sum += (long long)(copies[i] * 1e3); break;
      case 3: continue;
      case 4: sum -= __builtin_popcount((unsigned)i); break;
      default: sum++;
    }
  }
  return sum;
}

static struct { int id; float logit, p; } records[128256];

// Exported, so that the compiler cannot assume what the records hold.
__attribute__((export_name("records"))) void *address(void) { return records; }

__attribute__((export_name("scan"))) int scan(int count) {
  int best = 0;
  float top = records[0].logit;
  for (int i = 0; i < count; i++) {
    if (records[i].logit > top) {
      best = i;
      top = records[i].logit;
    }
  }
  return best;
}
