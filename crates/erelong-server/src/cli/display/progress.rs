//! Signs of life during long work. They are drawn on standard error, only if it is a terminal, and leave no trace.

use std::pin::pin;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const TICK: Duration = Duration::from_millis(200);

fn styled(label: &'static str, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are fixed").progress_chars("=> ");
    ProgressBar::no_length().with_style(style).with_prefix(label).with_finish(ProgressFinish::AndClear)
}

/// A bar for `total` steps.
pub fn bar(label: &'static str, total: u64) -> ProgressBar {
    let bar = styled(label, "{prefix} [{wide_bar}] {human_pos} of {human_len}, {eta} left");
    bar.update(|state| state.set_len(total));
    bar
}

/// A bar for bytes, and the function that moves it, given those done and those expected in all.
pub fn bytes(label: &'static str) -> impl Fn(u64, u64) + Send {
    let bar = styled(label, "{prefix} [{wide_bar}] {bytes} of about {total_bytes}, {eta} left");
    move |done, total| {
        bar.update(|state| state.set_len(total.max(done)));
        bar.set_position(done);
    }
}

/// A count of `what` with no known end.
pub fn counter(label: &'static str, what: &str) -> ProgressBar {
    styled(label, &format!("{{prefix}} {{spinner}} {{human_pos}} {what}"))
}

/// Shows a spinner while `work` runs.
pub async fn spin<T>(label: &'static str, work: impl Future<Output = T>) -> T {
    follow(styled(label, "{prefix} {spinner} {elapsed}"), || 0, work).await
}

/// Shows a bar while `work` runs, asking `position` now and then, so that the work pays nothing for it.
pub async fn watch<T>(label: &'static str, total: u64, position: impl Fn() -> u64, work: impl Future<Output = T>) -> T {
    follow(bar(label, total), position, work).await
}

async fn follow<T>(bar: ProgressBar, position: impl Fn() -> u64, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    loop {
        match tokio::time::timeout(TICK, &mut work).await {
            Ok(result) => return result,
            Err(_) => bar.set_position(position()),
        }
    }
}
