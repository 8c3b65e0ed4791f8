use devrag_proto::ErrorKind::*;
use devrag_proto::limits;
use devrag_proto::methods::TaskList;
use serde_json::json;

use super::*;
use crate::Authority;

#[test]
fn a_subtask_waits_for_what_its_ancestors_need() {
    let mut world = World::default();
    let first = world.task();
    let epic = world.create(Kind::Epic, None, &[first]);
    let story = world.create(Kind::Task, Some(epic), &[]);
    let step = world.create(Kind::Task, Some(story), &[]);
    assert_eq!(world.ready(), [first]);
    world.take(&human(), first, Edge::Close).unwrap();
    assert_eq!(world.ready(), [step]);
    world.take(&human(), step, Edge::Close).unwrap();
    assert_eq!(world.ready(), [story]);
    world.take(&human(), first, Edge::Reopen).unwrap();
    assert_eq!(world.ready(), [first]);
}

#[test]
fn an_epic_ends_with_its_subtasks_and_reopens_with_them() {
    let mut world = World::default();
    let outer = world.create(Kind::Epic, None, &[]);
    let inner = world.create(Kind::Epic, Some(outer), &[]);
    let [a, b] = [(); 2].map(|()| world.create(Kind::Task, Some(inner), &[]));
    world.take(&human(), a, Edge::Cancel).unwrap();
    world.take(&human(), b, Edge::Cancel).unwrap();
    assert_eq!(world.status(inner), Status::Todo, "nothing was done");
    world.take(&human(), b, Edge::Reopen).unwrap();
    world.take(&human(), b, Edge::Close).unwrap();
    assert_eq!([inner, outer].map(|id| world.status(id)), [Status::Done; 2]);
    let late = Command::Create { spec: spec(Kind::Task), parent: Some(inner), needs: vec![] };
    assert_eq!(world.try_to(&human(), late), Err(InvalidTransitionError));
    world.take(&human(), a, Edge::Reopen).unwrap();
    assert_eq!([inner, outer].map(|id| world.status(id)), [Status::Todo; 2]);
}

#[test]
fn a_cycle_is_found_through_needs_parents_or_both() {
    let mut world = World::default();
    let first = world.task();
    let epic = world.create(Kind::Epic, None, &[first]);
    let child = world.create(Kind::Task, Some(epic), &[]);
    for (id, need) in [(first, first), (first, epic), (first, child), (child, epic), (epic, child)] {
        assert_eq!(world.act(&human(), id, update(json!({"add_needs": [need]}))), Err(DependencyCycleError));
    }
    for (parent, subtask) in [(epic, epic), (child, epic), (epic, first), (first, epic)] {
        assert_eq!(world.act(&human(), parent, Action::AddSubtasks(vec![subtask])), Err(DependencyCycleError));
    }
    assert_eq!(world.act(&human(), child, update(json!({"add_needs": [first]}))), Ok(()));
}

#[test]
fn a_long_chain_overflows_no_stack() {
    let mut world = World::default();
    let epic = world.create(Kind::Epic, None, &[]);
    let first = world.create(Kind::Task, Some(epic), &[]);
    let last = (0..10_000).fold(first, |previous, _| world.create(Kind::Task, Some(epic), &[previous]));
    assert_eq!(world.act(&human(), first, update(json!({"add_needs": [last]}))), Err(DependencyCycleError));
    assert_eq!(world.ready(), [first]);
}

#[test]
fn a_refused_update_changes_nothing() {
    let mut world = World::default();
    let id = world.task();
    let before = world.state.clone();
    assert_eq!(world.act(&human(), id, update(json!({"title": "New", "add_needs": ["T-9"]}))), Err(TaskNotFoundError));
    assert_eq!(world.act(&human(), id, update(json!({"body": "x".repeat(limits::TEXT_BYTES + 1)}))), Err(LimitError));
    assert_eq!(world.act(&human(), id, update(json!({"add_labels": [" "]}))), Err(UsageError));
    assert_eq!(world.state, before);
}

#[test]
fn a_list_combines_its_filters_and_counts_past_its_limit() {
    let mut world = World::default();
    let [a, b, c, _] = [(); 4].map(|()| world.task());
    world.act(&human(), a, update(json!({"labels": ["ui"], "body": "The LOGIN page"}))).unwrap();
    world.act(&human(), b, update(json!({"labels": ["ui", "ui"], "priority": 0}))).unwrap();
    world.act(&human(), c, update(json!({"labels": ["ui"]}))).unwrap();
    world.take(&worker(), c, Edge::Claim).unwrap();
    let list = |query| {
        let page = world.state.list(&serde_json::from_value::<TaskList>(query).unwrap()).unwrap();
        (page.tasks.iter().map(|task| task.id).collect::<Vec<_>>(), page.total)
    };
    assert_eq!(list(json!({"label": "ui"})), (vec![b, a, c], 3));
    assert_eq!(list(json!({"label": "ui", "ready": true, "limit": 1})), (vec![b], 2));
    assert_eq!(list(json!({"assignee": "w1"})), (vec![c], 1));
    assert_eq!(list(json!({"search": "login"})), (vec![a], 1));
}

#[test]
fn a_spawned_process_reaches_only_its_own_task_and_files_blocked_ones() {
    let mut world = World::default();
    let (own, other) = (world.task(), world.task());
    let agent = Actor { name: "w1".into(), authority: Authority::Spawned { role: Role::Worker, task: Some(own) } };
    world.take(&worker(), own, Edge::Claim).unwrap();
    assert_eq!(world.act(&agent, own, Action::Comment("Hello".into())), Ok(()));
    assert_eq!(world.act(&agent, own, update(json!({"criteria": []}))), Err(RoleError));
    assert_eq!(world.act(&agent, other, Action::Comment("Hello".into())), Err(RoleError));
    assert_eq!(world.take(&agent, other, Edge::Claim), Err(RoleError));
    world.try_to(&agent, Command::Fork(own)).unwrap();
    assert_eq!(world.status(TaskId(3)), Status::Blocked);
}
