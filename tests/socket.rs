//! JSON-RPC on the socket, as agents speak it.

use std::net::Shutdown;

use jsonrpsee::core::client::{
    ClientBuilder, ClientT, ReceivedMessage, SubscriptionClientT, TransportReceiverT, TransportSenderT,
};
use jsonrpsee::core::params::{BatchRequestBuilder, ObjectParams};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

use crate::harness::*;

#[test]
fn every_malformed_message_gets_its_code_and_the_connection_goes_on() {
    let repo = Shell::repo();
    let mut wire = Wire::open(&repo);
    for (code, line) in [
        (-32700, "{not json".to_owned()),
        (-32600, "[]".into()),
        (-32600, r#"{"jsonrpc":"1.0","id":1,"method":"daemon.status"}"#.into()),
        (-32600, r#"{"jsonrpc":"2.0","id":{},"method":"daemon.status"}"#.into()),
        (-32600, json!(vec![1; 1001]).to_string()),
        (-32601, wire.request("no.such", json!({})).to_string()),
        (-32602, wire.request("task.create", json!({"title": "x", "priorty": 1})).to_string()),
        (-32602, wire.request("task.list", json!({"caller": {"rol": "worker"}})).to_string()),
        (-32000, r#"{"jsonrpc":"2.0","id":1,"method":"task.list"}"#.into()),
    ] {
        let error = wire.exchange(&line)["error"].take();
        assert!(error["code"] == code && error["data"]["type"].is_string(), "{line}: {error}");
    }
    assert_eq!(wire.call("task.show", json!({"id": "x"}))["error"]["data"]["type"], "InvalidTaskIdError");
    let newer = json!({"caller": {"version": "99.0.0"}, "unknown": 1});
    assert_eq!(wire.call("task.list", newer)["error"]["data"]["type"], "VersionMismatchError");
}

#[test]
fn any_number_is_an_id_and_comes_back_as_it_was_written() {
    let repo = Shell::repo();
    repo.ok("task create One");
    let mut wire = Wire::open(&repo);
    let mut exchange = |method: &str, id: &str| {
        wire.send(wire.request(method, json!({})).to_string().replace(r#""id":1"#, &format!(r#""id":{id}"#)));
        let mut line = String::new();
        std::io::BufRead::read_line(&mut wire.stream, &mut line).unwrap();
        assert_has(&line, &format!(r#""id":{id},"#));
        line
    };
    for id in ["-1", "1.50", "1e999", "123456789012345678901234567890"] {
        assert_has(exchange("task.list", id), r#""total":1"#);
        assert_has(exchange("no.such", id), "-32601");
    }
    assert_has(exchange("events.subscribe", "-7"), "result");
    assert_eq!(wire.receive()["params"]["result"]["seq"], 1);
}

#[test]
fn calls_run_in_order_and_to_their_end_after_the_input_closes() {
    let repo = Shell::repo();
    let mut wire = Wire::open(&repo);
    let mut notification = wire.request("task.create", json!({"title": "Quiet"}));
    notification.as_object_mut().unwrap().remove("id");
    wire.send(&notification);
    wire.send(json!([notification, wire.request("task.list", json!({})), 7]));
    wire.stream.get_ref().shutdown(Shutdown::Write).unwrap();
    let batch = wire.receive();
    assert_eq!((&batch[0]["result"]["total"], &batch[1]["error"]["code"]), (&json!(2), &json!(-32600)));
    assert_eq!(wire.receive(), Value::Null);
}

#[test]
fn a_merge_goes_on_when_its_caller_hangs_up() {
    let repo = Shell::repo();
    repo.branch("topic", &[("a", "a")]);
    repo.sh("devrag task create One; devrag task claim 1; devrag task branch 1 topic; devrag task submit 1");
    let mut wire = Wire::open(&repo);
    wire.send(wire.request("task.approve", json!({"id": "T-1"})));
    drop(wire);
    wait_for("the merge", || repo.task("1")["status"] == "done");
    assert_eq!((repo.read("a"), repo.task("1")["verified"].take()), ("a".into(), json!(false)));
}

#[test]
fn a_line_past_the_limit_is_refused() {
    let repo = Shell::repo();
    assert_eq!(Wire::open(&repo).exchange("x".repeat(17 << 20))["error"]["data"]["type"], "LimitError");
    repo.ok("task list");
}

#[test]
fn every_method_that_discover_lists_is_served_and_every_schema_is_there() {
    let repo = Shell::repo();
    let mut wire = Wire::open(&repo);
    let document = wire.call("rpc.discover", json!({}))["result"].take();
    for method in document["methods"].as_array().unwrap() {
        let reply = wire.call(method["name"].as_str().unwrap(), json!({"unknown": 1}));
        assert_eq!(reply["error"]["code"], -32602, "{}", method["name"]);
    }
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        assert!(document.pointer(reference.split('"').next().unwrap()).is_some(), "{reference}");
    }
}

struct Sender(OwnedWriteHalf);
struct Receiver(Lines<BufReader<OwnedReadHalf>>);

impl TransportSenderT for Sender {
    type Error = std::io::Error;

    async fn send(&mut self, message: String) -> Result<(), Self::Error> {
        self.0.write_all(format!("{message}\n").as_bytes()).await
    }
}

impl TransportReceiverT for Receiver {
    type Error = std::io::Error;

    async fn receive(&mut self) -> Result<ReceivedMessage, Self::Error> {
        Ok(ReceivedMessage::Text(self.0.next_line().await?.ok_or(std::io::ErrorKind::UnexpectedEof)?))
    }
}

#[tokio::test]
async fn jsonrpsees_own_client_calls_batches_and_subscribes() {
    let repo = Shell::repo();
    let (reader, writer) = UnixStream::connect(repo.socket()).await.unwrap().into_split();
    let client = ClientBuilder::default().build_with_tokio(Sender(writer), Receiver(BufReader::new(reader).lines()));
    let params = |name: &str, value: Value| {
        let mut params = ObjectParams::new();
        params.insert("caller", json!({"cwd": repo.dir})).and(params.insert(name, value)).unwrap();
        params
    };
    let first: Value = client.request("task.create", params("title", json!("First"))).await.unwrap();
    let since = params("since", json!(0));
    let mut events = client.subscribe::<Value, _>("events.subscribe", since, "events.unsubscribe").await.unwrap();

    let mut batch = BatchRequestBuilder::new();
    batch.insert("task.create", params("title", json!("Second"))).unwrap();
    batch.insert("task.show", params("id", json!("T-9"))).unwrap();
    let replies = client.batch_request::<Value>(batch).await.unwrap();
    assert_eq!((replies.num_successful_calls(), replies.num_failed_calls()), (1, 1));
    assert_eq!(events.next().await.unwrap().unwrap()["task"], first["task"]["id"]);
    assert_eq!(events.next().await.unwrap().unwrap()["task"], "T-2");
    events.unsubscribe().await.unwrap();
}

#[test]
fn a_long_batch_lets_other_connections_in() {
    let repo = Shell::repo();
    repo.ok("task create Read");
    let (mut reader, mut writer) = (Wire::open(&repo), Wire::open(&repo));
    let batch = json!(vec![reader.request("task.show", json!({"id": "T-1"})); 1000]);
    wait_for("a write in the middle of a batch", || {
        reader.send(&batch);
        writer.call("task.comment", json!({"id": "T-1", "text": "Meanwhile"}));
        let replies = reader.receive();
        let length = |at: usize| replies[at]["result"]["changelog"].as_array().unwrap().len();
        assert!(length(0) < 30, "no write got in");
        length(0) < length(999)
    });
}
