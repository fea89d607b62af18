//! A crawl's keys in Redis. The steps themselves are in `frontier.lua`.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rayon::prelude::*;
use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, Cmd, FromRedisValue, InfoDict, RedisError, RedisResult, RetryMethod, Script,
};
use serde::{Deserialize, Serialize};

use super::job::{Job, QueueError, riding_out};
use crate::task::Task;

static STEPS: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("frontier.lua")));
const BATCH: usize = 2000;

#[derive(Clone)]
pub struct Queue {
    client: Client,
    /// Dropped after a fault. After a failover the old one still works, but leads to a replica.
    connection: Arc<tokio::sync::Mutex<Option<MultiplexedConnection>>>,
    name: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub finished: bool,
    pub queued: u64,
    pub leased: u64,
    pub success: u64,
    pub auth_wall: u64,
    pub failed: u64,
    pub skipped: u64,
    pub workers: u64,
}

pub(super) fn ticket(task: &Task) -> String {
    let word = |text: &str| if text.is_empty() { "-".to_owned() } else { text.replace(char::is_whitespace, "") };
    format!("{} {} {} {} {}", task.key(), task.depth, word(task.host()), word(&task.group()), serde_json::json!(task))
}

fn is_transient(error: &RedisError) -> bool {
    let is_waited_out = ["BUSY", "READONLY", "NOREPLICAS"].contains(&error.code().unwrap_or_default());
    let may_pass = !matches!(error.retry_method(), RetryMethod::NoRetry) && error.redirect_node().is_none();
    error.is_io_error() || is_waited_out || may_pass
}

impl Queue {
    pub async fn connect(url: &str, name: &str) -> Result<Self, QueueError> {
        if name.is_empty()
            || !name.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
        {
            return Err(QueueError::Usage("--name takes letters, digits, dots, dashes and underscores".into()));
        }
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let client = Client::open(url).map_err(|_| {
            QueueError::Usage("--queue takes a URL such as redis://:PASSWORD@HOST:6379 or rediss://HOST".into())
        })?;
        let queue = Self { client, connection: Arc::default(), name: name.into() };
        // Tried once, so that a wrong address is found at once.
        queue.try_once(async |mut connection| redis::cmd("PING").exec_async(&mut connection).await).await?;
        Ok(queue)
    }

    async fn try_once<T, F: Future<Output = RedisResult<T>>>(
        &self,
        action: impl Fn(MultiplexedConnection) -> F,
    ) -> RedisResult<T> {
        let mut kept = self.connection.lock().await;
        let connection = match &*kept {
            Some(connection) => connection.clone(),
            None => {
                let config = AsyncConnectionConfig::new()
                    .set_connection_timeout(Some(Duration::from_secs(10)))
                    .set_response_timeout(Some(Duration::from_secs(30)));
                kept.insert(self.client.get_multiplexed_async_connection_with_config(&config).await?).clone()
            }
        };
        drop(kept);
        let result = action(connection).await;
        if result.as_ref().is_err_and(is_transient) {
            *self.connection.lock().await = None;
        }
        result
    }

    fn key(&self, part: &str) -> String {
        format!("webvac:{{{}}}:{part}", self.name)
    }

    async fn command<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, QueueError> {
        let query = |mut connection| async move { command.query_async(&mut connection).await };
        Ok(riding_out("Redis", is_transient, || self.try_once(query)).await?)
    }

    pub(super) async fn step<T: FromRedisValue>(&self, name: &str, arguments: &[String]) -> Result<T, QueueError> {
        let invoke = |mut connection| async move {
            STEPS.key(self.key("")).arg(name).arg(arguments).invoke_async(&mut connection).await
        };
        Ok(riding_out("Redis", is_transient, || self.try_once(invoke)).await?)
    }

    /// A server that evicts would drop parts of a crawl with no word. One that will not say is trusted.
    async fn refuse_eviction(&self) -> Result<(), QueueError> {
        let Ok(memory) = self.command::<InfoDict>(redis::cmd("INFO").arg("memory")).await else { return Ok(()) };
        let policy = memory.get::<String>("maxmemory_policy").unwrap_or_default();
        if memory.get::<u64>("maxmemory") > Some(0) && policy.starts_with("allkeys") {
            return Err(QueueError::Usage(format!(
                "this Redis evicts keys ({policy}), and would lose pages\nhint: set its maxmemory-policy to noeviction"
            )));
        }
        Ok(())
    }

    pub async fn is_taken(&self) -> Result<bool, QueueError> {
        self.command(&Cmd::hexists(self.key("state"), "job")).await
    }

    /// The job is written last, so no worker starts on half a list. A submit that was cut short can be repeated.
    pub async fn submit(&self, job: &Job, seeds: &[String]) -> Result<(), QueueError> {
        self.refuse_eviction().await?;
        let (options, state) = (&job.options, self.key("state"));
        let milliseconds = |span: crate::config::Span| span.0.as_millis() as u64;
        let unlimited = 1 << 52;
        let settings = [
            ("per_host", options.per_host as u64),
            ("delay", milliseconds(options.delay)),
            ("lease", milliseconds(job.lease)),
            ("max_depth", options.depth.into()),
            ("max_pages", options.max_pages.unwrap_or(unlimited)),
            ("max_time", options.max_time.map_or(unlimited, milliseconds)),
        ];
        self.command::<()>(&Cmd::hset_multiple(&state, &settings)).await?;
        self.step::<()>("open", &[]).await?;
        for batch in seeds.chunks(BATCH) {
            self.step::<()>("offer", &batch.par_iter().map(|url| ticket(&Task::seed(url.clone()))).collect::<Vec<_>>())
                .await?;
        }
        self.command(&Cmd::hset(&state, "job", serde_json::to_string(job)?)).await
    }

    pub async fn job(&self) -> Result<Job, QueueError> {
        let job: Option<String> = self.command(&Cmd::hget(self.key("state"), "job")).await?;
        let missing = || {
            QueueError::Usage(format!(
                "the queue has no crawl named {}\nhint: `webvac queue submit` starts one",
                self.name
            ))
        };
        Ok(serde_json::from_str(&job.ok_or_else(missing)?)?)
    }

    pub async fn status(&self) -> Result<Status, QueueError> {
        Ok(serde_json::from_str(&self.step::<String>("status", &[]).await?)?)
    }

    /// Tells `collect` which browser ran, and the names of the options that only workers have.
    pub async fn join(&self, browser: &str, withheld: &[String]) -> Result<(), QueueError> {
        self.command::<()>(&Cmd::hset(self.key("state"), "browser", browser)).await?;
        if withheld.is_empty() { Ok(()) } else { self.command(&Cmd::sadd(self.key("withheld"), withheld)).await }
    }

    pub async fn workers_facts(&self) -> Result<(Option<String>, Vec<String>), QueueError> {
        Ok((
            self.command(&Cmd::hget(self.key("state"), "browser")).await?,
            self.command(&Cmd::smembers(self.key("withheld"))).await?,
        ))
    }

    /// Takes a part of the tables with the condition `NX`, or keeps it with `XX`. Says whether that held.
    pub(super) async fn hold_part(&self, part: usize, lease: Duration, condition: &str) -> Result<bool, QueueError> {
        let mut set = Cmd::set(self.key(&format!("part:{part}")), 1);
        self.command(set.arg(condition).arg("PX").arg(lease.as_millis() as u64)).await
    }

    /// The one attempt that counts for each finished URL.
    pub(super) async fn attempts(&self) -> Result<Vec<String>, QueueError> {
        let mut attempts: Vec<String> = self.command(&Cmd::hvals(self.key("done"))).await?;
        attempts.sort_unstable();
        Ok(attempts)
    }
}
