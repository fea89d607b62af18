//! A crawl's keys in Redis. The steps themselves are in `frontier.lua`.

use std::sync::LazyLock;
use std::time::Duration;

use rayon::prelude::*;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{AsyncCommands, Cmd, FromRedisValue, RedisError, RetryMethod, Script};
use serde::{Deserialize, Serialize};

use super::job::{Job, QueueError, riding_out};
use crate::task::Task;

static STEPS: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("frontier.lua")));
const BATCH: usize = 2000;

#[derive(Clone)]
pub struct Queue {
    connection: ConnectionManager,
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
    error.is_io_error() || error.code() == Some("BUSY") || !matches!(error.retry_method(), RetryMethod::NoRetry)
}

impl Queue {
    pub async fn connect(url: &str, name: &str) -> Result<Self, QueueError> {
        if name.is_empty()
            || !name.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
        {
            return Err(QueueError::Usage("--name takes letters, digits, dots, dashes and underscores".into()));
        }
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let client = redis::Client::open(url).map_err(|_| {
            QueueError::Usage("--queue takes a URL such as redis://:PASSWORD@HOST:6379 or rediss://HOST".into())
        })?;
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(Some(Duration::from_secs(10)))
            .set_response_timeout(Some(Duration::from_secs(30)));
        let mut connection = ConnectionManager::new_with_config(client, config).await?;
        redis::cmd("PING").exec_async(&mut connection).await?;
        Ok(Self { connection, name: name.into() })
    }

    fn key(&self, part: &str) -> String {
        format!("webvac:{{{}}}:{part}", self.name)
    }

    async fn command<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, QueueError> {
        Ok(riding_out("Redis", is_transient, || async { command.query_async(&mut self.connection.clone()).await })
            .await?)
    }

    pub(super) async fn step<T: FromRedisValue>(&self, name: &str, arguments: &[String]) -> Result<T, QueueError> {
        let call = || async {
            STEPS.key(self.key("")).arg(name).arg(arguments).invoke_async(&mut self.connection.clone()).await
        };
        Ok(riding_out("Redis", is_transient, call).await?)
    }

    pub async fn is_taken(&self) -> Result<bool, QueueError> {
        self.command(&Cmd::hexists(self.key("state"), "job")).await
    }

    /// The job is written last, so no worker starts on half a list. A submit that was cut short can be repeated.
    pub async fn submit(&self, job: &Job, seeds: &[String]) -> Result<(), QueueError> {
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
        let created: Result<(), _> =
            self.connection.clone().xgroup_create_mkstream(self.key("work"), "workers", "0").await;
        created.or_else(|error| if error.code() == Some("BUSYGROUP") { Ok(()) } else { Err(error) })?;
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

    /// The one attempt that counts for each finished URL.
    pub(super) async fn attempts(&self) -> Result<Vec<String>, QueueError> {
        let mut attempts: Vec<String> = self.command(&Cmd::hvals(self.key("done"))).await?;
        attempts.sort_unstable();
        Ok(attempts)
    }
}
