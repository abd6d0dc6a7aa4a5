//! What the machine gives this process.

use std::fs;
use std::path::Path;

/// In bytes: the least of the machine's memory and the limits of the process's control group and those above it.
pub fn memory() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    groups.lines().filter_map(least_limit).fold(system.total_memory(), u64::min)
}

/// `membership` is `ID:CONTROLLERS:PATH`. A container's limit is at the root of what it sees, and a service's below.
fn least_limit(membership: &str) -> Option<u64> {
    let (controllers, group) = membership.split_once(':')?.1.split_once(":/")?;
    let (root, file) = match controllers {
        "" => ("/sys/fs/cgroup", "memory.max"),
        "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
        _ => return None,
    };
    let limit = |group: &Path| fs::read_to_string(Path::new(root).join(group).join(file)).ok()?.trim().parse().ok();
    Path::new(group).ancestors().filter_map(limit).min()
}
