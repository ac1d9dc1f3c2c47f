//! A transactional outbox and inbox on PostgreSQL: an order and its reminder are stored together, and so are the
//! reminder's effect and its completion.
//!
//! `DATABASE_URL=postgres://localhost/shop cargo run --features sqlx --example outbox`

use std::time::Duration;

use erelong::{Delivery, Erelong, Queue};
use sqlx::PgPool;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    run(&std::env::var("DATABASE_URL")?).await
}

pub(crate) async fn run(url: &str) -> anyhow::Result<()> {
    let (erelong, pool) = (Erelong::postgres(url).await?, PgPool::connect(url).await?);
    let reminders = erelong.queue::<i64>("reminders")?;
    sqlx::query("create table if not exists orders (id bigserial, reminded integer default 0)").execute(&pool).await?;

    let mut transaction = pool.begin().await?;
    let insert = sqlx::query_scalar("insert into orders default values returning id");
    let order: i64 = insert.fetch_one(&mut *transaction).await?;
    reminders.send(&order).after(Duration::from_millis(200)).within(&mut transaction).await?;
    transaction.commit().await?;

    let worker = reminders.worker({
        let (reminders, pool) = (reminders.clone(), pool.clone());
        move |message| {
            let (reminders, pool) = (reminders.clone(), pool.clone());
            async move { Ok(remind(&reminders, &pool, message).await?) }
        }
    });
    worker.until_empty().run().await?;

    let select = sqlx::query_scalar("select reminded from orders where id = $1").bind(order);
    let reminded: i32 = select.fetch_one(&pool).await?;
    println!("order {order} was reminded {reminded} time");
    Ok(erelong.close().await?)
}

async fn remind(reminders: &Queue<i64>, pool: &PgPool, message: Delivery<i64>) -> anyhow::Result<()> {
    let mut transaction = pool.begin().await?;
    let update = sqlx::query("update orders set reminded = reminded + 1 where id = $1").bind(message.payload);
    update.execute(&mut *transaction).await?;
    reminders.complete_delivery(&message).within(&mut transaction).await?;
    Ok(transaction.commit().await?)
}
