//! Handles and their fences.

use erelong_core::journal::{JournalCommand, OWNER, Properties};
use futures_util::FutureExt;

use super::super::gate::Gate;
use super::super::journal::{Journal, Journals};
use super::faulty::{Fault, anything};
use super::site::Site;
use crate::{Code, Command, Result};

async fn open(journals: &Journals) -> Journal {
    journals.create("log".into(), Properties::new()).await.unwrap()
}

fn is_fenced<T>(result: Result<T>) -> bool {
    result.is_err_and(|error| error.code == Code::Fenced)
}

#[tokio::test]
async fn a_change_of_owner_fences_every_open_handle_for_good() {
    let site = Site::new().await;
    let (mut changer, mut other) = (open(&site.journals).await, open(&site.journals).await);

    changer.update_metadata(None, &[(OWNER, Some("a"))]).await.unwrap().unwrap();
    other.update_metadata(None, &[("colour", Some("red"))]).await.unwrap().unwrap();

    assert!(is_fenced(changer.append(vec![1]).await) && is_fenced(other.append(vec![2]).await));
    assert!(is_fenced(other.read(1).await) && is_fenced(other.delete().await));
    let mut new = open(&site.journals).await;
    new.append(vec![3]).await.unwrap();
    assert_eq!(new.read(1).await, Ok(vec![3]));
}

#[tokio::test]
async fn a_write_advances_only_the_handle_that_made_it() {
    let site = Site::new().await;
    let (mut writer, mut other) = (open(&site.journals).await, open(&site.journals).await);

    writer.append(vec![1]).await.unwrap();
    writer.replace(vec![2]).await.unwrap();
    writer.append(vec![3]).await.unwrap();

    assert!(is_fenced(other.replace(vec![9]).await));
    assert_eq!(writer.read(64).await, Ok(vec![2, 3]));
}

#[tokio::test]
async fn a_lost_reply_is_resolved_under_the_same_id() {
    let (site, gate) = (Site::new().await, Gate::default());
    let store = site.faulty().await;
    gate.open(&*store).await.unwrap();
    let mut journal = open(&Journals::new(store.clone(), gate, Default::default()).unwrap()).await;

    store.inject(anything, Fault::LoseReply, 2);
    journal.append(vec![1]).await.unwrap();
    journal.append(vec![2]).await.unwrap();

    assert_eq!(journal.read(64).await, Ok(vec![1, 2]));
    assert_eq!(store.count(|command| matches!(command, Command::Journal(JournalCommand::Append { .. }))), 4);
}

#[tokio::test]
async fn journal_calls_wait_for_the_gate_and_can_be_given_up() {
    let (site, gate) = (Site::new().await, Gate::default());
    let store = site.faulty().await;
    let journals = Journals::new(store.clone(), gate.clone(), Default::default()).unwrap();

    assert!(open(&journals).now_or_never().is_none());
    assert_eq!(store.count(anything), 0);

    let (journal, opened) = tokio::join!(open(&journals), gate.open(&*store));
    assert_eq!((journal.name(), opened), ("log", Ok(())));
}
