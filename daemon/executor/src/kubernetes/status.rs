//! What a pod's status says.

use serde_json::Value;

/// Reasons for waiting that time does not cure.
const IMAGE_FAULTS: [&str; 4] = ["ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"];
const START_FAULTS: [&str; 3] = ["CreateContainerConfigError", "CreateContainerError", "RunContainerError"];

/// The texts of the last two follow "the pod".
#[derive(Debug, PartialEq)]
pub enum Standing {
    Absent,
    Unschedulable(String),
    Starting,
    /// With its name.
    Running(String),
    OutOfMemory,
    /// Somebody has taken it away.
    Gone(String),
    Failed(String),
}

pub fn standing(pod: &Value, container: &str) -> Standing {
    let text = |value: &Value| value.as_str().unwrap_or_default().trim().to_owned();
    let list = |name: &str| pod["status"][name].as_array().map_or(&[][..], Vec::as_slice);
    let condition = |kind: &str| list("conditions").iter().find(|condition| condition["type"] == kind);
    let own = list("containerStatuses").iter().find(|status| status["name"] == container);
    let state = own.map_or(&Value::Null, |status| &status["state"]);

    if pod.is_null() {
        return Standing::Absent;
    }
    if pod["status"]["reason"] == "Evicted" {
        return Standing::Gone(format!("was evicted: {}", text(&pod["status"]["message"])));
    }
    if let Some(disruption) = condition("DisruptionTarget").filter(|condition| condition["status"] == "True") {
        return Standing::Gone(format!("was evicted: {}", text(&disruption["message"])));
    }
    if state["terminated"]["reason"] == "OOMKilled" {
        return Standing::OutOfMemory;
    }
    if !pod["metadata"]["deletionTimestamp"].is_null() {
        return Standing::Gone("was deleted".to_owned());
    }
    for waiting in
        list("initContainerStatuses").iter().chain(list("containerStatuses")).map(|it| &it["state"]["waiting"])
    {
        let (reason, message) = (text(&waiting["reason"]), text(&waiting["message"]));
        if IMAGE_FAULTS.contains(&&*reason) {
            return Standing::Failed(format!("cannot get its image ({reason}): {message}"));
        } else if START_FAULTS.contains(&&*reason) {
            return Standing::Failed(format!("cannot start ({reason}): {message}"));
        }
    }
    if let Some(end) = state.get("terminated") {
        let why =
            format!("has ended ({}, exit code {}) {}", text(&end["reason"]), end["exitCode"], text(&end["message"]));
        return Standing::Failed(why.trim_end().to_owned());
    }
    match condition("PodScheduled").filter(|condition| condition["reason"] == "Unschedulable") {
        _ if pod["status"]["phase"] == "Failed" => Standing::Failed(format!(
            "has failed: {} {}",
            text(&pod["status"]["reason"]),
            text(&pod["status"]["message"])
        )),
        _ if state.get("running").is_some() => Standing::Running(text(&pod["metadata"]["name"])),
        Some(refusal) => Standing::Unschedulable(text(&refusal["message"])),
        None => Standing::Starting,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_fate_is_told_from_the_others() {
        let with = |state: Value| json!({"containerStatuses": [{"name": "c", "state": state}]});
        let disrupted = json!({"conditions": [{"type": "DisruptionTarget", "status": "True", "message": "m"}]});
        for (status, is_deleted, expected) in [
            (with(json!({"running": {}})), false, r#"Running("p")"#),
            (with(json!({"running": {}})), true, r#"Gone("was deleted")"#),
            (disrupted, true, r#"Gone("was evicted: m")"#),
            (json!({"reason": "Evicted", "message": "m"}), false, r#"Gone("was evicted: m")"#),
            (with(json!({"terminated": {"reason": "OOMKilled"}})), false, "OutOfMemory"),
            (with(json!({"waiting": {"reason": "ContainerCreating"}})), false, "Starting"),
            (
                with(json!({"waiting": {"reason": "ErrImagePull"}})),
                false,
                r#"Failed("cannot get its image (ErrImagePull): ")"#,
            ),
            (
                json!({"conditions": [{"type": "PodScheduled", "reason": "Unschedulable"}]}),
                false,
                r#"Unschedulable("")"#,
            ),
        ] {
            let pod =
                json!({"metadata": {"name": "p", "deletionTimestamp": is_deleted.then_some("now")}, "status": status});
            assert_eq!(format!("{:?}", standing(&pod, "c")), expected);
        }
    }
}
