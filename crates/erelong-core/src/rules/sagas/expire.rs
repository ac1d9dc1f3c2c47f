//! Timing sagas out.

use super::ledger::store;
use super::retention::retain;
use crate::access::Identity;
use crate::rules::Stamp;
use crate::rules::alarms::{Holder, Volley};
use crate::tables::Tables;
use crate::{Due, Fired, Firing, Result, Timeout};

pub(in crate::rules) async fn expire(
    tables: &mut impl Tables,
    stamp: Stamp,
    creator: &Identity,
    jobs: &[Due],
) -> Result<Fired> {
    let (mut volley, holders) = Volley::start(tables, stamp, creator, jobs).await?;
    let mut admitted = Vec::with_capacity(holders.len());
    for (index, holder) in &holders {
        if let Holder::Saga(id, head) = holder
            && let Some(armed) = head.armed()
            && volley.admit(tables, *index, holder, 1).await? > 0
        {
            admitted.push((*index, id, head, armed));
        }
    }

    let alarms: Vec<_> = admitted.iter().map(|&(index, .., armed)| (index, &armed.alarm)).collect();
    let (messages, mut finished) = (volley.messages(tables, &alarms).await?, Vec::new());
    for ((index, id, head, armed), message) in admitted.into_iter().zip(messages) {
        let Some(message) = message else { continue };
        let message = message.header(Timeout::ID_HEADER, id.as_str());
        volley.push(index, &armed.alarm.queue, message.header(Timeout::REVISION_HEADER, head.revision.to_string()));
        volley.outcomes[index] = if armed.is_final { Firing::TimedOut } else { Firing::Stepped };
        let expired = head.expired(armed, stamp.now);
        store(&mut volley.ledger, id, Some(head), Some(&expired));
        finished.extend(armed.is_final.then(|| (expired.shelf(), id.clone())));
    }
    volley.send(tables).await?;
    retain(&mut volley.ledger, stamp, &finished);
    volley.finish(tables).await
}
