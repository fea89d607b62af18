//! `--pipeline`: the user's commands, each started once, which take a record as a line of JSON and
//! answer with a record or `null`.

use std::process::Stdio;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::text::{printable, shortened};

const ANSWER_LIMIT: Duration = Duration::from_secs(30);
/// For a command that has work to do once its input ends.
const EXIT_LIMIT: Duration = Duration::from_secs(30);
const MAX_LINE_BYTES: u64 = 512 << 20;

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "the pipeline `{command}` {problem}\nhint: captured pages are kept as they were; mend the command, and `webvac resume` sends them through it"
)]
pub struct PipelineError {
    command: String,
    problem: String,
}

struct Stage {
    command: String,
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

/// Once a stage has failed, every later record gets its error.
pub struct Pipeline(Mutex<Result<Vec<Stage>, PipelineError>>);

impl Pipeline {
    pub fn start(commands: &[String]) -> Result<Self, PipelineError> {
        let start = |command: &String| {
            let mut shell = Command::new("/bin/sh");
            // Its own group keeps Ctrl-C from it, so that it can take the last captured pages.
            shell
                .args(["-c", command])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .env("PYTHONUNBUFFERED", "1")
                .process_group(0);
            let mut child = shell.spawn().map_err(|error| PipelineError {
                command: command.clone(),
                problem: format!("cannot start: {error}"),
            })?;
            let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
            Ok(Stage { command: command.clone(), child, input, output: BufReader::new(output) })
        };
        Ok(Self(Mutex::new(Ok(commands.iter().map(start).collect::<Result<_, _>>()?))))
    }

    /// Replaces or drops the record. On an error it is left as it was.
    pub async fn apply(&self, record: &mut Option<Box<RawValue>>) -> Result<(), PipelineError> {
        let mut state = self.0.lock().await;
        let stages = state.as_mut().map_err(|error| error.clone())?;
        let mut current = None;
        for index in 0..stages.len() {
            let Some(given) = current.as_ref().unwrap_or(&*record) else { break };
            match stages[index].exchange(given).await {
                Ok(answer) => current = Some(answer),
                Err(problem) => {
                    let error = PipelineError { command: stages[index].command.clone(), problem };
                    stages.iter().for_each(|stage| kill_group(&stage.child));
                    *state = Err(error.clone());
                    return Err(error);
                }
            }
        }
        if let Some(answer) = current {
            *record = answer;
        }
        Ok(())
    }

    pub async fn close(&self) {
        for Stage { command, mut child, input, mut output } in
            self.0.lock().await.as_mut().map(std::mem::take).unwrap_or_default()
        {
            drop(input);
            let ended = timeout(EXIT_LIMIT, async {
                tokio::join!(child.wait(), async { tokio::io::copy(&mut output, &mut tokio::io::sink()).await }).0
            })
            .await;
            if !matches!(ended, Ok(Ok(status)) if status.success()) {
                tracing::warn!("the pipeline `{command}` did not end well after its last record");
                kill_group(&child);
            }
        }
    }
}

fn kill_group(child: &Child) {
    // The child has an id until it is reaped, and until then the group is its own.
    if let Some(group) = child.id().and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
        let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
    }
}

impl Stage {
    async fn exchange(&mut self, record: &RawValue) -> Result<Option<Box<RawValue>>, String> {
        // A second answer to the last record would be taken for this one's.
        if matches!(self.output.fill_buf().now_or_never(), Some(Ok(waiting)) if !waiting.trim_ascii().is_empty()) {
            return Err("wrote a line that answers no record".into());
        }
        let (question, mut line) = (format!("{record}\n"), Vec::new());
        let read = async {
            while line.trim_ascii().is_empty()
                && (&mut self.output).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await? > 0
            {}
            Ok(())
        };
        if timeout(ANSWER_LIMIT, async { tokio::try_join!(self.input.write_all(question.as_bytes()), read) })
            .await
            .is_err()
        {
            let advice = "it must write one line for each record, `null` to drop it, and flush (`jq -c --unbuffered`)";
            return Err(format!("gave no answer in {} s; {advice}", ANSWER_LIMIT.as_secs()));
        }
        if line.trim_ascii().is_empty() {
            let status = timeout(Duration::from_secs(1), self.child.wait()).await.ok().and_then(Result::ok);
            return Err(status.map_or("closed its input or output".into(), |status| {
                format!("ended before the crawl did ({status})")
            }));
        }
        match serde_json::from_slice(&line) {
            Ok(Value::Null) => Ok(None),
            Ok(answer @ Value::Object(_)) => Ok(to_raw_value(&answer).ok()),
            _ => Err(format!(
                "wrote a line that is neither a JSON object nor null: {}",
                printable(&shortened(String::from_utf8_lossy(&line).trim(), 80))
            )),
        }
    }
}
