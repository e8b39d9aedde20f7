//! Limits the selector evaluation in one critical section of the state lock.

/// The cost so far, in the unit of `Selector::estimate_cost`.
#[derive(Default)]
pub struct Budget(u64);

/// An evaluation with a higher estimated cost runs without the state lock.
const MAX_LOCKED_EVALUATION_COST: u64 = 64 << 10;
/// The cost of about 1 ms of evaluating typical selectors.
const MAX_TOTAL_COST: u64 = 4 << 20;

impl Budget {
    pub fn is_exhausted(&self) -> bool {
        self.0 >= MAX_TOTAL_COST
    }

    pub fn deduct_cost(&mut self, cost: u64) {
        self.0 = self.0.saturating_add(cost);
    }

    /// Deducts `cost` and returns true if an evaluation of that cost may run under the state lock.
    pub fn try_deduct_cost(&mut self, cost: u64) -> bool {
        let is_allowed = cost <= MAX_LOCKED_EVALUATION_COST && !self.is_exhausted();
        if is_allowed {
            self.deduct_cost(cost);
        }
        is_allowed
    }
}
