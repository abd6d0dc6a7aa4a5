//! Executor groups, and the choice among them.

use crate::Member;

pub const DEFAULT_GROUP: &str = "default";

/// The nodes that run a query together.
#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    /// The buckets of the jump hash: one more than the highest slot of a member. A slot below that may be empty.
    pub slots: u32,
    /// Those that answer and are not draining, by slot. There is at least one.
    pub members: Vec<Member>,
}

impl Group {
    pub(crate) fn of(members: Vec<Member>) -> Group {
        let last = members.last().expect("a group has a member");
        Group { name: last.group.clone(), slots: last.slot + 1, members }
    }

    pub fn threads(&self) -> usize {
        self.members.iter().map(|member| member.threads).sum()
    }

    pub fn memory(&self) -> u64 {
        self.members.iter().map(|member| member.memory).sum()
    }
}

/// The smallest group that fits a query's cost and memory. Failing that, the one with the most threads of those that
/// fit its memory, and failing that too, the one with the most memory.
pub(crate) fn choose(mut groups: Vec<Group>, cost: f64, memory: f64, cost_per_thread: f64) -> Option<Group> {
    let most_memory = groups.iter().map(Group::memory).max()?;
    groups.retain(|group| group.memory() as f64 >= memory.min(most_memory as f64));
    groups.sort_by_key(|group| (group.threads(), group.memory()));
    let fitting = groups.iter().position(|group| cost <= group.threads() as f64 * cost_per_thread);
    Some(groups.swap_remove(fitting.unwrap_or(groups.len() - 1)))
}
