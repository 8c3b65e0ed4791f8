//! From labelled issues to tasks, and from a task's question to its answer.

use devrag_engine::{Facet, Fact, Record, check_spec};
use devrag_forge::{Issue, TimelineEntry, checklist, defused, visible};
use devrag_proto::{Spec, TaskId, limits};

use super::forge_sync::ForgeSync;
use super::marks::{self, CLAIM};
use crate::error::Result;

const TITLE_CHARS: usize = 200;
const QUESTION_CHARS: usize = 10_000;

pub(super) struct Issues {
    /// The labelled ones, and the other open ones that have an open task.
    open: Vec<Issue>,
    /// The tasks whose issue is closed or gone.
    orphans: Vec<TaskId>,
}

impl ForgeSync<'_> {
    fn label(&self) -> Option<&str> {
        self.context.settings.forge.as_ref()?.label.as_deref()
    }

    pub(super) fn read_issues(&self) -> Result<Issues> {
        let labelled = self.label().map(|label| self.forge.labelled_issues(label)).transpose()?;
        let mut issues = Issues { open: labelled.unwrap_or_default(), orphans: Vec::new() };
        for record in self.context.state().having(&Facet::OnTheForge).filter(|record| record.status.is_open()) {
            if let Some(link) =
                record.issue().filter(|link| issues.open.iter().all(|issue| issue.number != link.number))
            {
                match self.forge.issue(link.number)?.filter(Issue::is_open) {
                    Some(issue) => issues.open.push(issue),
                    // Its own merge has closed that, and a person has reopened the task since.
                    None if record.work.landed.is_some() => {}
                    None => issues.orphans.push(record.id),
                }
            }
        }
        Ok(issues)
    }

    pub(super) fn follow_issues(&mut self, Issues { open, orphans }: Issues) -> Result<()> {
        orphans.into_iter().try_for_each(|id| self.record(Fact::IssueClosed { id }))?;
        let state = self.context.state();
        for issue in &open {
            let Some((spec, digest)) = read(issue) else {
                tracing::warn!(issue = issue.number, "it is past the limits of a task, and is left alone");
                continue;
            };
            match state.with_issue(issue.number).last() {
                None if self.claim(issue, &digest)? => {
                    self.record(Fact::IssueRead { issue: issue.link(), spec, digest })?
                }
                None => {}
                Some(record) => {
                    let known = record.links.as_ref().and_then(|links| links.issue.as_ref());
                    if let Some((link, _)) = known.filter(|(_, known)| *known != digest && record.holder.is_none())
                        && self.forge.is_writer(issue.author())?
                    {
                        self.record(Fact::IssueRead { issue: link.clone(), spec, digest })?;
                    }
                    self.ask(record, issue.number)?;
                }
            }
        }
        Ok(())
    }

    /// Returns whether this clone may work on the issue as it reads now.
    fn claim(&self, issue: &Issue, digest: &str) -> Result<bool> {
        let (ours, timeline) =
            (marks::mark(self.context, CLAIM, issue.number, digest), self.forge.timeline(issue.number)?);
        match self.first_claim(&timeline, &ours)? {
            Some(claim) if claim.starts_with(&ours) => return Ok(true),
            // Another clone's. This clone's claim on an earlier text, left by a crash, still keeps others out.
            Some(claim) if marks::read(claim) != marks::read(&ours) => return Ok(false),
            _ if !self.is_vouched_for(issue, digest, &timeline)? => return Ok(false),
            _ if position(&timeline, &ours).is_some() => return Ok(true),
            _ => {}
        }
        self.forge.comment(
            issue.number,
            &format!("{ours}\ndevrag is working on this. Delete this comment to let another clone take it."),
        )?;
        let timeline = self.forge.timeline(issue.number)?;
        Ok(self.first_claim(&timeline, &ours)?.is_some_and(|claim| marks::read(claim) == marks::read(&ours)))
    }

    fn first_claim<'a>(&self, timeline: &'a [TimelineEntry], ours: &str) -> Result<Option<&'a str>> {
        for (actor, text) in
            comments(timeline).filter(|(_, text)| marks::read(text).is_some_and(|(kind, _)| kind == CLAIM))
        {
            // Only an app that is installed here can have such a name.
            if text.starts_with(ours) || actor.ends_with("[bot]") || self.forge.is_writer(actor)? {
                return Ok(Some(text));
            }
        }
        Ok(None)
    }

    /// Whether a writer has labelled it, and either wrote it or saw this very text. Neither API gives an earlier text.
    fn is_vouched_for(&self, issue: &Issue, digest: &str, timeline: &[TimelineEntry]) -> Result<bool> {
        let labelling = timeline.iter().enumerate().rev().find_map(|(place, entry)| match entry {
            TimelineEntry::Labelled { actor, label, at } if label.eq_ignore_ascii_case(self.label()?) => {
                Some((place, actor, at))
            }
            _ => None,
        });
        let Some((place, labeller, labelled_at)) = labelling else { return Ok(false) };
        if !self.forge.is_writer(labeller)? {
            return Ok(false);
        }
        let doubt = marks::mark(self.context, "doubt", issue.number, digest);
        let (before, after) = timeline.split_at(place);
        if issue.updated_at <= *labelled_at
            || position(before, &doubt).is_some()
            || self.forge.is_writer(issue.author())?
        {
            return Ok(true);
        }
        if comments(after).all(|(_, text)| marks::read(text) != marks::read(&doubt)) {
            let request = "This may have been edited since it was labelled. Read it again, then take the label off and put it back.";
            self.forge.comment(issue.number, &format!("{doubt}\n{request}"))?;
        }
        Ok(false)
    }

    /// Posts the task's question if it has one, and takes the writers' replies for the answer.
    fn ask(&mut self, record: &Record, issue: u64) -> Result<()> {
        let Some(question) = record.question() else { return Ok(()) };
        let mark = marks::mark(self.context, "question", issue, &[&record.version.to_string(), question].concat());
        let timeline = self.forge.timeline(issue)?;
        let Some(asked) = position(&timeline, &mark) else {
            let quoted = defused(&question.chars().take(QUESTION_CHARS).collect::<String>()).replace('\n', "\n> ");
            let text = format!(
                "{mark}\nThe work on this needs a person:\n\n> {quoted}\n\nA reply from anyone with write access answers it."
            );
            return Ok(self.forge.comment(issue, &text)?);
        };
        let (mut author, mut replies) = (String::new(), Vec::new());
        for (actor, text) in comments(&timeline[asked..]).filter(|(_, text)| marks::read(text).is_none()) {
            if self.forge.is_writer(actor)? {
                actor.clone_into(&mut author);
                replies.push(visible(text));
            }
        }
        if replies.is_empty() {
            return Ok(());
        }
        self.record(Fact::Answered { id: record.id, version: record.version, author, text: replies.join("\n\n") })
    }
}

fn comments(timeline: &[TimelineEntry]) -> impl Iterator<Item = (&str, &str)> {
    timeline.iter().filter_map(|entry| match entry {
        TimelineEntry::Commented { actor, text } => Some((actor.as_str(), text.as_str())),
        TimelineEntry::Labelled { .. } => None,
    })
}

fn position(timeline: &[TimelineEntry], mark: &str) -> Option<usize> {
    timeline.iter().position(|entry| matches!(entry, TimelineEntry::Commented { text, .. } if text.starts_with(mark)))
}

/// What it asks for, and the digest of its text.
fn read(issue: &Issue) -> Option<(Spec, String)> {
    let one_line =
        |text: &str, chars| text.chars().take(chars).map(|c| if c.is_control() { ' ' } else { c }).collect::<String>();
    let body = visible(issue.body.as_deref().unwrap_or_default());
    // A character has up to four bytes, and the body keeps all of a long item.
    let criteria = checklist(&body).into_iter().map(|item| one_line(item, limits::LINE_BYTES / 4)).collect();
    let digest = marks::digest(&[&issue.title, &body]);
    let spec = Spec { body, criteria, ..Spec::titled(one_line(&issue.title, TITLE_CHARS).parse().ok()?) };
    check_spec(&spec).ok().map(|()| (spec, digest))
}
