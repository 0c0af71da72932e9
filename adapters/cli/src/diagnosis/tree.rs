//! A process tree drawn as one, and the last of its output.

use std::collections::{BTreeMap, BTreeSet};

use unwedge_core::output::without_escapes;
use unwedge_driver::{Member, Snapshot};

use super::command;
use crate::run::escape;

const MOST_ROWS: usize = 20;
/// Of more siblings than this that run one program, only the first is drawn.
const MOST_ALIKE: usize = 3;
const LONGEST_COMMAND: usize = 160;
const LAST_LINES: usize = 3;

struct Drawing<'a> {
    children: BTreeMap<u32, Vec<&'a Member>>,
    rows: Vec<String>,
    /// How many processes the rows stand for.
    told: usize,
}

/// One row for each process, or for each group of like ones.
pub fn tree(snapshot: &Snapshot) -> Vec<String> {
    let members = snapshot.tree();
    let pids: BTreeSet<_> = members.iter().map(Member::pid).collect();
    let (below, roots): (Vec<_>, Vec<_>) =
        members.iter().partition(|it| pids.contains(&it.parent()));
    let mut drawing = Drawing { children: BTreeMap::new(), rows: Vec::new(), told: 0 };
    below.into_iter().for_each(|it| drawing.children.entry(it.parent()).or_default().push(it));
    drawing.draw(roots, None);
    if let more @ 1.. = members.len() - drawing.told {
        drawing.rows.push(format!("and {more} more"));
    }
    drawing.rows
}

impl<'a> Drawing<'a> {
    /// `indent` is what stands before the branches of these siblings, unless they are roots.
    fn draw(&mut self, siblings: Vec<&'a Member>, indent: Option<&str>) {
        let groups = alike(siblings);
        for (place, group) in groups.iter().enumerate() {
            if self.rows.len() >= MOST_ROWS {
                return;
            }
            let (branch, trunk) =
                if place + 1 == groups.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            let before =
                |mark: &str| indent.map(|indent| format!("{indent}{mark}")).unwrap_or_default();
            let others = group[1..].iter().map(|it| self.count(it.pid())).sum::<usize>();
            let more = match group.len() - 1 {
                0 => String::new(),
                more if more == others => format!(" (and {more} more like it)"),
                more => format!(" (and {more} more like it, with {} below them)", others - more),
            };
            self.rows.push(format!("{}{}{more}", before(branch), row(group[0])));
            self.told += 1 + others;
            let children = self.children.remove(&group[0].pid()).unwrap_or_default();
            self.draw(children, Some(&before(trunk)));
        }
    }

    /// Takes a process and its descendants out of the drawing, and counts them.
    fn count(&mut self, pid: u32) -> usize {
        let (mut pids, mut count) = (vec![pid], 0);
        while let Some(pid) = pids.pop() {
            pids.extend(self.children.remove(&pid).into_iter().flatten().map(Member::pid));
            count += 1;
        }
        count
    }
}

fn alike(siblings: Vec<&Member>) -> Vec<Vec<&Member>> {
    let (mut groups, mut places) = (Vec::<Vec<_>>::new(), BTreeMap::new());
    for member in siblings {
        let kind = (member.args().next(), member.state(), member.wait_channel());
        let place = *places.entry(kind).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(member);
    }
    let size = |group: &Vec<_>| if group.len() > MOST_ALIKE { group.len() } else { 1 };
    groups.iter().flat_map(|group| group.chunks(size(group))).map(<[_]>::to_vec).collect()
}

fn row(member: &Member) -> String {
    let command = command(unwedge_driver::internal::whole_args(member), LONGEST_COMMAND);
    let (pid, state, cpu) = (member.pid(), member.state(), member.cpu().as_secs_f64());
    let channel = member.wait_channel().map(|it| format!(" in {}", escape(it))).unwrap_or_default();
    format!("{pid} {state}{channel}, {cpu:.2}s of CPU in all: {command}")
}

/// The last few lines that have anything to read, without colours and cursor movements.
pub fn last_output(snapshot: &Snapshot) -> Vec<String> {
    let output = without_escapes(snapshot.last_output());
    let output = String::from_utf8_lossy(&output);
    let mut lines: Vec<_> =
        output.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).collect();
    lines.dedup();
    let last = &lines[lines.len().saturating_sub(LAST_LINES)..];
    last.iter().map(|line| format!("last output: {}", escape(line.trim()))).collect()
}
