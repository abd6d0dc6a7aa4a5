//! Who may join, which slot a node gets, and how nodes learn that one has gone.

use std::fs;
use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use oribi_sql_tests::{CLUSTER_SECRET, Cluster, Server, ServerBuilder, Trial, eventually, output_of, python, trials};
use serde_json::Value;

pub fn trials() -> Vec<Trial> {
    trials!("cluster/joining":
        refuses_bad_flags, requires_a_certificate, refuses_another_secret, refuses_another_version, slots_outlast_restarts,
        nodes_start_at_once, notices_a_hung_node, drains)
}

fn is_refused(builder: ServerBuilder, mention: &str) -> Result<()> {
    let refusal = builder.start().err().with_context(|| format!("it started, despite {mention}"))?.to_string();
    ensure!(refusal.contains(mention) && !refusal.contains("panicked"), "no {mention} in: {refusal}");
    Ok(())
}

fn roster_files(cluster: &Cluster) -> Result<Vec<PathBuf>> {
    let files = fs::read_dir(cluster.folder().join("_cluster/roster"))?.map_ok(|entry| entry.path());
    let files = files.filter_ok(|path| path.extension().is_some_and(|extension| extension == "json"));
    Ok(files.process_results(|files| files.sorted().collect())?)
}

/// Changes each entry of the newest list of nodes.
fn edit_roster(cluster: &Cluster, edit: impl Fn(&mut Value)) -> Result<()> {
    let newest = roster_files(cluster)?.pop().context("there is no roster")?;
    let mut entries: Vec<Value> = serde_json::from_slice(&fs::read(&newest)?)?;
    entries.iter_mut().for_each(edit);
    Ok(fs::write(newest, serde_json::to_vec(&entries)?)?)
}

fn slot(node: &Server) -> Result<u32> {
    Ok(node.connect()?.value("SELECT slot FROM oribi_nodes WHERE is_self")?.parse()?)
}

fn counts(node: &Server, nodes: usize) -> Result<()> {
    eventually("it counts the nodes", || Ok(node.metric("oribi_cluster_nodes")? == nodes as f64))
}

fn refuses_bad_flags() -> Result<()> {
    let listening = || Server::builder().args(["--cluster-listen", "127.0.0.1:0"]);
    is_refused(listening(), "ORIBI_CLUSTER_SECRET")?;
    is_refused(listening().env("ORIBI_CLUSTER_SECRET", "short"), "16 bytes")?;
    is_refused(Server::builder().args(["--group", "large"]), "need --cluster-listen")?;
    let cluster = Cluster::start(Server::builder(), 1)?;
    is_refused(cluster.builder().args(["--group", ""]), "name of a group")?;
    is_refused(cluster.builder().args(["--cluster-advertise", "https://localhost"]), "HOST or HOST:PORT")?;
    // Something answers there, but not the new node.
    let elsewhere = format!("127.0.0.1:{}", cluster[0].http_port());
    is_refused(cluster.builder().args(["--cluster-advertise", &elsewhere]), "cannot reach this one")?;
    let named = cluster.builder().args(["--cluster-advertise", "localhost"]).start()?;
    ensure!(named.metric("oribi_cluster_nodes")? == 2.0 && cluster[0].metric("oribi_cluster_nodes")? == 2.0);
    cluster.finish()
}

fn requires_a_certificate() -> Result<()> {
    const CLIENT: &str = "
import socket, ssl, sys
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
tls.wrap_socket(socket.create_connection(sys.argv[1].split(':'))).recv(1)";
    let cluster = Cluster::start(Server::builder(), 1)?;
    let address = cluster[0].connect()?.value("SELECT address FROM oribi_nodes")?;
    let refusal = output_of(python().args(["-c", CLIENT, &address])).err().context("it spoke to a stranger")?;
    ensure!(format!("{refusal:#}").contains("CERTIFICATE_REQUIRED"), "{refusal:#}");
    cluster.finish()
}

fn refuses_another_secret() -> Result<()> {
    let mut cluster = Cluster::start(Server::builder().args(["--log", "trace"]), 1)?;
    let stranger = cluster.builder().env("ORIBI_CLUSTER_SECRET", "the secret of another cluster");
    let before = roster_files(&cluster)?;
    is_refused(stranger.clone(), "has a different ORIBI_CLUSTER_SECRET")?;
    ensure!(roster_files(&cluster)? == before && cluster[0].metric("oribi_cluster_nodes")? == 1.0);

    let from_a_file = cluster.builder().env("ORIBI_CLUSTER_SECRET", format!("{CLUSTER_SECRET}\r\n")).start()?;
    ensure!(from_a_file.metric("oribi_cluster_nodes")? == 2.0);
    let roster: Vec<_> = roster_files(&cluster)?.into_iter().map(fs::read_to_string).try_collect()?;
    ensure!([cluster[0].log(), from_a_file.log(), roster.concat()].iter().all(|text| !text.contains(CLUSTER_SECRET)));

    // With every node stopped, the secret can change.
    drop(from_a_file);
    cluster[0].kill();
    stranger.start()?.finish()
}

fn refuses_another_version() -> Result<()> {
    let mut cluster = Cluster::start(Server::builder(), 1)?;
    edit_roster(&cluster, |entry| entry["warehouse"] = "/mnt/elsewhere".into())?;
    is_refused(cluster.builder(), "has this warehouse at \"/mnt/elsewhere\"")?;
    edit_roster(&cluster, |entry| entry["version"] = "0.0.1".into())?;
    is_refused(cluster.builder(), "is Oribi 0.0.1, and this is")?;
    ensure!(cluster[0].metric("oribi_cluster_nodes")? == 1.0);
    cluster[0].restart()?;
    cluster.add(&[])?;
    cluster.await_whole()
}

fn slots_outlast_restarts() -> Result<()> {
    let mut cluster = Cluster::start(Server::builder(), 3)?;
    cluster.add(&["--group", "other"])?;
    let slots = |cluster: &Cluster| cluster.iter().map(slot).collect::<Result<Vec<_>>>();
    ensure!(slots(&cluster)? == [0, 1, 2, 0]);
    cluster.iter_mut().for_each(Server::kill);
    // The slots of absent nodes are kept for them.
    cluster.add(&[])?;
    cluster.iter_mut().take(4).rev().try_for_each(Server::restart)?;
    ensure!(slots(&cluster)? == [0, 1, 2, 0, 3], "{:?}", slots(&cluster));
    cluster.await_whole()?;

    // But not for ever.
    cluster.iter_mut().for_each(Server::kill);
    edit_roster(&cluster, |entry| {
        let started = entry["started"]["secs_since_epoch"].as_u64().unwrap_or_default();
        entry["absent_since"] = serde_json::json!({ "secs_since_epoch": started - 3600, "nanos_since_epoch": 0 });
    })?;
    cluster[2].restart()?;
    cluster.add(&[])?;
    ensure!((slot(&cluster[2])?, slot(&cluster[5])?) == (2, 0));
    cluster[2].connect()?.execute("VACUUM RETAIN 0 HOURS")?;
    ensure!((1..=5).contains(&roster_files(&cluster)?.len()));
    Ok(())
}

fn nodes_start_at_once() -> Result<()> {
    let mut cluster = Cluster::start(Server::builder(), 0)?;
    let starts = (0..6).map(|_| cluster.builder()).map(|builder| thread::spawn(|| builder.start())).collect_vec();
    for start in starts {
        cluster.push(start.join().expect("starting does not panic")?);
    }
    ensure!(cluster.iter().map(slot).process_results(|slots| slots.sorted().eq(0..6))?);
    cluster.await_whole()?;
    cluster.finish()
}

fn notices_a_hung_node() -> Result<()> {
    let mut cluster = Cluster::start(Server::builder(), 3)?;
    cluster[2].signal("STOP")?;
    counts(&cluster[0], 2)?;
    ensure!(cluster[0].connect()?.lines("SELECT state FROM oribi_nodes ORDER BY slot")? == ["up", "up", "down"]);
    cluster.add(&[])?;
    cluster[2].signal("CONT")?;
    cluster.await_whole()?;
    ensure!(!cluster[2].log().contains("a node is down"), "it blamed others for its pause:\n{}", cluster[2].log());
    cluster[1].kill();
    counts(&cluster[0], 3)
}

fn drains() -> Result<()> {
    let cluster = Cluster::start(Server::builder(), 2)?;
    let client = cluster[1].connect()?;
    client.execute("BEGIN; CREATE TABLE late AS SELECT 1")?;
    cluster[1].signal("TERM")?;
    counts(&cluster[0], 1)?;
    ensure!(cluster[1].http_get("/health").is_err_and(|error| error.to_string().contains("503")));
    client.execute("COMMIT")?;
    ensure!(cluster[0].connect()?.value("TABLE late")? == "1");
    eventually("it has left", || Ok(cluster[0].log().contains("a node has left")))?;
    ensure!(!cluster[0].log().contains("a node is down"));
    Ok(())
}
