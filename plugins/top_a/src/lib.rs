//! Top-a. It never copies the candidates in, so it is as fast before a cut as after one.

use wasmsample::{Candidates, Result, Sampler};

wasmsample::params! {
    struct TopA {
        /// strength; 0 keeps all
        #[param(default = 0.2, minimum = 0, maximum = 1)]
        a: f32,
        /// keep at least this many
        #[param(default = 0, minimum = 0)]
        min_keep: usize,
        log_a: f64,
    }
}

/// Keeps a probability that is exactly at the bound from being lost to rounding.
const SLACK: f64 = 2e-7;

impl Sampler for TopA {
    const NAME: &str = "top_a";
    const VERSION: &str = "1";
    const DESCRIPTION: &str =
        "Keeps the candidates whose probability is at least a times the square of the greatest.";

    fn start(&mut self) -> Result {
        self.log_a = f64::from(self.a).ln();
        Ok(())
    }

    fn apply(&mut self, c: &mut Candidates) -> Result {
        if self.a == 0.0 {
            return Ok(());
        }
        let floor =
            (2.0 * f64::from(c.max_logit()) - c.stats().log_sum_exp + self.log_a - SLACK) as f32;
        let least = self.min_keep;
        if least > 1 && c.top(least).get(least - 1).is_none_or(|last| last.logit < floor) {
            c.keep_top(least);
        } else {
            c.keep_above(floor);
        }
        Ok(())
    }
}

wasmsample::export!(TopA);
