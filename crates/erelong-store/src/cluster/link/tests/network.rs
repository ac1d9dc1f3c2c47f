//! Calls through a relay that stalls or records them.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::watch;

use super::*;

const THERE: usize = 0;
const BACK: usize = 1;

pub(super) struct Relay {
    pub address: String,
    /// Whether each direction of each connection flows.
    valves: Arc<Mutex<Vec<[watch::Sender<bool>; 2]>>>,
    /// All that callers sent.
    pub record: Arc<Mutex<Vec<u8>>>,
}

impl Relay {
    pub async fn to(node: &Node) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let relay = Self { address, valves: Arc::default(), record: Arc::default() };
        let (valves, record, target) = (relay.valves.clone(), relay.record.clone(), node.address.clone());
        tokio::spawn(async move {
            while let Ok((caller, _)) = listener.accept().await {
                let (from_caller, to_caller) = caller.into_split();
                let (from_node, to_node) = TcpStream::connect(&target).await.unwrap().into_split();
                let pair = [true; 2].map(watch::Sender::new);
                tokio::spawn(pump(from_caller, to_node, pair[THERE].subscribe(), record.clone()));
                tokio::spawn(pump(from_node, to_caller, pair[BACK].subscribe(), Arc::default()));
                valves.lock().push(pair);
            }
        });
        relay
    }

    /// Opens or shuts one direction of the first connection.
    fn set(&self, direction: usize, flows: bool) {
        self.valves.lock()[0][direction].send_replace(flows);
    }

    pub async fn call(&self, from: &Node, purpose: Purpose, body: impl Into<Bytes>) -> Result<Bytes, LinkError> {
        from.link.call(2, &self.address, purpose, body.into(), LONG).await
    }
}

async fn pump(
    mut source: OwnedReadHalf,
    mut sink: OwnedWriteHalf,
    mut valve: watch::Receiver<bool>,
    record: Arc<Mutex<Vec<u8>>>,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        let count = source.read(&mut buffer).await.unwrap_or(0);
        if valve.wait_for(|flows| *flows).await.is_err() || count == 0 {
            return Ok(());
        }
        record.lock().extend(&buffer[..count]);
        sink.write_all(&buffer[..count]).await?;
    }
}

#[tokio::test]
async fn a_request_that_arrives_after_its_expiry_is_not_handled() {
    let (one, two) = (Node::start(1).await, Node::start(2).await);
    let relay = Relay::to(&two).await;
    relay.call(&one, Purpose::Vote, "early").await.unwrap();

    relay.set(THERE, false);
    let late = one.link.call(2, &relay.address, Purpose::Vote, "late".into(), Duration::from_millis(50)).await;
    assert!(matches!(late, Err(LinkError::Unknown(_))), "{late:?}");
    tokio::time::sleep(Duration::from_millis(200)).await;
    relay.set(THERE, true);

    relay.call(&one, Purpose::Vote, "fresh").await.unwrap();
    assert_eq!(two.bodies(), ["early", "fresh"]);
}

#[tokio::test]
async fn a_recorded_connection_cannot_be_played_again() {
    let (one, two) = (Node::start(1).await, Node::start(2).await);
    let relay = Relay::to(&two).await;
    relay.call(&one, Purpose::Vote, "once").await.unwrap();

    let record = relay.record.lock().clone();
    let mut again = TcpStream::connect(&two.address).await.unwrap();
    again.write_all(&record).await.unwrap();
    _ = tokio::time::timeout(LONG, again.read_to_end(&mut Vec::new())).await.unwrap();

    assert_eq!(two.bodies(), ["once"]);
}

#[tokio::test]
async fn bulk_that_is_stuck_holds_up_no_vote_or_heartbeat() {
    for bulk in [Purpose::Append, Purpose::Snapshot, Purpose::ForwardedWrite, Purpose::ForwardedRead] {
        let (one, two) = (Node::start(1).await, Node::start(2).await);
        let relay = Relay::to(&two).await;
        relay.call(&one, bulk, "").await.unwrap();
        relay.set(THERE, false);

        tokio::select! {
            biased;
            _ = relay.call(&one, bulk, vec![0; 1 << 20]) => panic!("the relay let it through"),
            replies = async { tokio::try_join!(relay.call(&one, Purpose::Vote, ""), relay.call(&one, Purpose::Heartbeat, "")) } => {
                replies.unwrap();
            }
        }
    }
}

#[tokio::test]
async fn a_link_that_falls_silent_either_way_ends_its_calls_and_handlers_and_is_made_again() {
    let impatient = |options: &mut LinkOptions| options.patience = Duration::from_secs(2);
    let cut = async |directions: &[usize]| {
        let (one, two) = (Node::with(1, impatient).await, Node::with(2, impatient).await);
        let relay = Relay::to(&two).await;

        let (lost, ()) = tokio::join!(relay.call(&one, Purpose::Vote, "wait"), async {
            two.until_waiting(1).await;
            directions.iter().for_each(|direction| relay.set(*direction, false));
        });

        assert_eq!(lost, Err(LinkError::Unknown("the connection to node 2 broke".into())));
        two.until_waiting(0).await;
        assert_eq!(relay.call(&one, Purpose::Vote, "again").await.unwrap(), "again");
    };
    tokio::join!(cut(&[THERE]), cut(&[BACK]), cut(&[THERE, BACK]));
}
