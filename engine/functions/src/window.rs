//! The signatures of window functions. The executor, which sees whole partitions, computes them.

use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    for name in ["row_number", "rank", "dense_rank"] {
        r.window(format!("{name}() -> int8"));
    }
    r.window("percent_rank() -> float8").alias("cume_dist");
    r.window("ntile(int4) -> int4");
    r.window("lag(anyelement) -> anyelement").alias("lead").alias("first_value").alias("last_value");
    r.window("lag(anyelement, int4) -> anyelement").alias("lead").alias("nth_value");
    r.window("lag(anycompatible, int4, anycompatible) -> anycompatible").alias("lead");
}
