//! Whether the kernel has killed a process of this container or allocation for lack of memory.

use std::fs;

pub struct OomWatch(Option<u64>);

impl OomWatch {
    pub fn start() -> Self {
        Self(kills())
    }

    pub fn has_killed(&self) -> bool {
        kills() > self.0
    }
}

/// Of either version of cgroups. In a container, its own group is mounted at the top.
fn kills() -> Option<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own =
        |controller: &str| groups.lines().find_map(|line| line.split_once(&format!(":{controller}:"))).map(|it| it.1);
    let (top, file, group) = match own("memory") {
        Some(group) => ("/sys/fs/cgroup/memory", "memory.oom_control", group),
        None => ("/sys/fs/cgroup", "memory.events", own("")?),
    };
    let counts = [group, ""].iter().find_map(|group| fs::read_to_string(format!("{top}{group}/{file}")).ok())?;
    counts.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}
