//! The executor for one caller, and what `doctor` says of it.

use devrag_executor::{Executor, ExecutorSettings, Launcher};
use devrag_git::{Head, Hook};

use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

/// `None` unless there is one, and `is_wanted` holds for it.
pub(crate) fn executor(context: &RepoContext, is_wanted: fn(&ExecutorSettings) -> bool) -> Result<Option<Executor>> {
    let Some(mut settings) = context.settings.executor.clone().filter(is_wanted) else { return Ok(None) };
    match &mut settings.launcher {
        Launcher::Command { prefix, .. } if prefix.is_empty() => {
            return Err(RuntimeError::Setting { key: "executor.command".into(), why: "it is not set".into() });
        }
        Launcher::Command { .. } => {}
        Launcher::Kubernetes(cluster) => {
            cluster.pod_template = cluster.pod_template.take().map(|path| context.expand(&path.to_string_lossy()));
        }
    }
    let project = context.places.root.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Some(Executor::new(
        settings,
        context.repo.runners.clone(),
        (project, context.git.location().root.clone()),
        [context.env.clone(), context.agents_env()],
        context.settings.run.key_variables(),
        (context.base.clone(), context.base_tip()?),
    )))
}

/// At the start of a run. If the cluster cannot be reached, the first job says so.
pub(crate) fn clear_leftovers(context: &RepoContext) -> Result<()> {
    if let Some(Err(error)) = executor(context, |_| true)?.map(|executor| executor.clear_leftovers()) {
        tracing::info!(%error, "the Jobs of earlier daemons stay");
    }
    Ok(())
}

/// For `doctor --trial`: a runner starts, and set-up and the agents work there. The tests are a later step.
pub(super) fn rehearse(context: &RepoContext) -> Result<Option<String>> {
    let (Some(executor), jobs) = (executor(context, |_| true)?, context.jobs()) else { return Ok(None) };
    let mut found = executor.describe(&jobs)?;
    if !context.settings.runs_agents_elsewhere() {
        return Ok(Some(found));
    }
    if let (_, Some(failure)) = executor.seat(&jobs, &Head::detached(&context.base_tip()?), 0)? {
        return Err(failure.into());
    }
    let mut examined = Vec::new();
    for (role, spec) in context.settings.run.by_role().unwrap_or_default() {
        let name = spec.agent().describe();
        if !examined.contains(&name) {
            found.extend(executor.examine(&jobs, spec)?.map(|what| format!("; the {role}: {what}")));
            examined.push(name);
        }
    }
    Ok(Some(found))
}

/// What a job has here, and lacks there.
pub fn warnings(context: &RepoContext) -> Result<Vec<String>> {
    let Some(executor) = &context.settings.executor else { return Ok(Vec::new()) };
    let attributes = context.git.read_file(&context.git.tree_of(&context.base_tip()?)?, ".gitattributes")?;
    let has_filters = String::from_utf8_lossy(&attributes.unwrap_or_default()).contains("filter=");
    let has_hooks = executor.runs_agents && context.git.has_hooks(Hook::OF_A_COMMIT)?;
    let lacks_setup = !executor.sets_up_here && context.settings.tests.setup.is_some();
    let unset: Vec<_> = executor.env.iter().filter(|name| context.env.get(name).is_none()).cloned().collect();
    let lacks = [
        (!context.jobs().learn_included_secrets()?.is_empty(), "the files of .worktreeinclude are not sent".to_owned()),
        (!context.settings.tests.siblings.is_empty(), "the folders of worktree.siblings are not sent".to_owned()),
        (has_hooks, "Git's hooks run on this machine, on the agents' files".to_owned()),
        (has_hooks && lacks_setup, "set-up does not run here for the hooks, unless executor.setup_here".to_owned()),
        (has_filters, "files with a filter, as of LFS or git-crypt, arrive as Git stores them".to_owned()),
        (!unset.is_empty(), format!("executor.env names {}, which is not set here", unset.join(", "))),
    ];
    Ok(lacks.into_iter().filter(|(holds, _)| *holds).map(|(_, what)| what).collect())
}
