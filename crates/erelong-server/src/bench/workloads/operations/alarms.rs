//! The operations on sagas and schedules, none of which falls due.

use std::ops::Range;

use anyhow::Result;
use erelong_core::{Command, Name, SagaFilter, Timing};

use super::messages::DAY;
use super::stopwatch::Stopwatch;
use super::{all_pages, at_once};
use crate::bench::site::Site;

pub struct Alarms<'a> {
    queue: &'a Name,
    sagas: Range<u32>,
    schedules: Range<u32>,
}

impl<'a> Alarms<'a> {
    /// Has the site remove them, if the run is cut short.
    pub fn plan(site: &mut Site, queue: &'a Name, sagas: u32, schedules: u32) -> Result<Self> {
        let alarms = Self { queue, sagas: 0..sagas, schedules: 0..schedules };
        if site.is_remote() {
            for number in alarms.sagas.clone() {
                site.removals.push(Command::DeleteSaga { id: alarms.name(number).parse()? });
            }
            for number in alarms.schedules.clone() {
                site.removals.push(Command::DeleteSchedule { name: alarms.name(number).parse()? });
            }
        }
        Ok(alarms)
    }

    fn name(&self, number: u32) -> String {
        format!("{}-{number}", self.queue)
    }

    pub async fn create(&self, site: &Site, watch: &Stopwatch) -> Result<()> {
        let (queue, sagas) = (site.erelong.queue::<u32>(self.queue)?, site.erelong.sagas::<u32>());
        let timeout = queue.timeout(&0)?.after(DAY);
        let start = async |number| Ok(sagas.start(self.name(number), &0).timeout(timeout.clone()).await.map(drop)?);
        watch.time("start sagas", at_once(self.sagas.clone(), start)).await?;
        let step = async |number| Ok(sagas.step(self.name(number), 1).state(&1).await.map(drop)?);
        watch.time("step sagas", at_once(self.sagas.clone(), step)).await?;
        let list =
            async |paging| Ok(sagas.list(SagaFilter::default(), paging).await.map(|it| (it.sagas.len(), it.next))?);
        watch.time("list sagas", all_pages(list)).await?;

        let (schedules, yearly) = (site.erelong.schedules(), Timing::cron_in("0 9 1 1 *", "Europe/Berlin"));
        let schedule = queue.recurring(&0, yearly)?;
        let put = async |number| Ok(schedules.put(self.name(number), schedule.clone()).await.map(drop)?);
        watch.time("put schedules", at_once(self.schedules.clone(), put)).await?;
        let list = async |paging| Ok(schedules.list(paging).await.map(|page| (page.schedules.len(), page.next))?);
        watch.time("list schedules", all_pages(list)).await
    }

    pub async fn delete(&self, site: &Site, watch: &Stopwatch) -> Result<()> {
        let (sagas, schedules) = (site.erelong.sagas::<u32>(), site.erelong.schedules());
        let delete = async |number| Ok(sagas.delete(self.name(number)).await.map(drop)?);
        watch.time("delete sagas", at_once(self.sagas.clone(), delete)).await?;
        let delete = async |number| Ok(schedules.delete(self.name(number)).await.map(drop)?);
        watch.time("delete schedules", at_once(self.schedules.clone(), delete)).await
    }
}
