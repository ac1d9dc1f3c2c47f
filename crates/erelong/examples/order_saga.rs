//! An order is shipped if it is paid in time. If it is not, its stock is released. Never both, and never neither.

use std::time::Duration;

use erelong::call::{Call, Commit};
use erelong::{Erelong, Failure, Queue, SagaPhase, Sagas};
use serde::{Deserialize, Serialize};

/// The store below is on a manual clock, so the example does not wait for this.
const TIME_TO_PAY: Duration = Duration::from_mins(15);

#[derive(Serialize, Deserialize)]
struct Order {
    item: String,
    paid_cents: u32,
}

#[derive(Serialize, Deserialize)]
struct Payment {
    order: String,
    cents: u32,
}

#[derive(Clone)]
struct Shop {
    erelong: Erelong,
    orders: Sagas<Order>,
    payments: Queue<Payment>,
    shipments: Queue<String>,
    restocks: Queue<String>,
    refunds: Queue<Payment>,
}

impl Shop {
    fn new(erelong: &Erelong) -> erelong::Result<Self> {
        Ok(Self {
            erelong: erelong.clone(),
            orders: erelong.sagas(),
            payments: erelong.queue("payments")?,
            shipments: erelong.queue("shipments")?,
            restocks: erelong.queue("restocks")?,
            refunds: erelong.queue("refunds")?,
        })
    }

    async fn place(&self, id: &str, item: &str) -> erelong::Result<()> {
        let order = Order { item: item.into(), paid_cents: 0 };
        let restock = self.restocks.timeout(&order.item)?.after(TIME_TO_PAY);
        self.orders.start(id, &order).timeout(restock).await?;
        Ok(())
    }

    /// If the deadline passes after the order is read, the commit is refused and the retry takes the other branch.
    async fn take_payment(self, payment: Payment) -> Result<Call<Commit>, Failure> {
        let mut order = self.orders.get(&payment.order).await?;
        if order.phase != SagaPhase::Waiting {
            return Ok(self.erelong.commit().and(self.refunds.send(&payment)));
        }
        order.state.paid_cents = payment.cents;
        Ok(self.erelong.commit().and(self.orders.update(&order).complete()).and(self.shipments.send(&order.state.item)))
    }

    async fn pay(&self, order: &str, cents: u32) -> erelong::Result<()> {
        self.payments.send(&Payment { order: order.into(), cents }).await?;
        let shop = self.clone();
        let worker = self.payments.commit_worker(move |message| shop.clone().take_payment(message.payload));
        worker.until_empty().run().await.map(drop)
    }
}

/// Waits for a queue's next message.
async fn next<T>(queue: &Queue<T>) -> anyhow::Result<T> {
    let message = queue.lease(1).wait(Duration::from_secs(60)).await?.pop();
    let message = message.ok_or_else(|| anyhow::anyhow!("nothing came to {}", queue.name()))?;
    queue.complete(&message).await?;
    Ok(queue.payload(&message)?)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let directory = tempfile::tempdir()?;
    let options = erelong::LocalOptions { clock: erelong::Clock::Manual, ..Default::default() };
    let erelong = Erelong::open_with(&directory, options).await?;
    let shop = Shop::new(&erelong)?;

    shop.place("order-1", "teapot").await?;
    shop.place("order-2", "kettle").await?;
    shop.pay("order-1", 2400).await?;
    assert_eq!(next(&shop.shipments).await?, "teapot");
    println!("order-1 was paid in time: shipping the teapot");

    erelong.advance_clock(TIME_TO_PAY).await?;
    assert_eq!(next(&shop.restocks).await?, "kettle");
    assert_eq!(shop.restocks.info().await?.counts.pending, 0);
    println!("order-2 is {}: the kettle goes back on the shelf", shop.orders.get("order-2").await?.phase);

    shop.pay("order-2", 3900).await?;
    assert_eq!(next(&shop.refunds).await?.cents, 3900);
    println!("order-2 was paid too late: refunding it");
    Ok(erelong.close().await?)
}
