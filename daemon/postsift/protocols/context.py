"""Hold what all the front ends of one worker have in common."""

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from postsift.config.schema import Config
from postsift.protocols.descriptors import DescriptorBudget
from postsift.protocols.holding import Holder
from postsift.protocols.spool import SpoolBudget
from postsift.scan.scanner import Scanner
from postsift.scan.scheduler import Scheduler
from postsift.scan.served import Served
from postsift.store.recorder import Recorder, retention
from postsift.telemetry.background_faults import BackgroundFaults
from postsift.telemetry.log import Log
from postsift.telemetry.metrics import DaemonCounters, Fault

if TYPE_CHECKING:
    from postsift.scan.lookups import Dns


class WorkerContext:
    """Create this object after the fork, because it starts threads."""

    def __init__(
        self, config: Config, served: Served, log: Log, counters: DaemonCounters | None = None
    ) -> None:
        self.counters = counters = counters or DaemonCounters()
        self.log = log
        self.metrics = counters.metrics
        self.usage = counters.usage
        self.spool_budget = SpoolBudget(config.limits.spool_bytes, self.usage)
        self.descriptors = DescriptorBudget(config)
        self.scheduler = Scheduler()
        # Storing a correction may wait for the disk or for a lock, so it has a thread of its own.
        self.corrections_thread = ThreadPoolExecutor(1, "corrections")
        self.recorder = self.holder = None
        self.stopping = False
        self.config = config
        self._dns: Dns | None = None
        if config.state:
            report = BackgroundFaults(log, self.metrics, Fault.STATE).report
            self.recorder = Recorder(
                config.state,
                lambda: self.config,
                counters.daemon_id,
                report,
                counters.state_revision.report,
            )
            self.holder = Holder(config.state)
        self.configure(config, served)

    def configure(self, config: Config, served: Served) -> None:
        """Use these settings and this model from the next message on."""
        self.config = config
        sent_mail = None
        if self.recorder:
            self.recorder.sent_mail.retention = retention(config)
            sent_mail = self.recorder.sent_mail if config.reply_days else None
        policy = config.policy.with_entries(served.list_entries)
        self.scanner = Scanner(
            served.model, policy, sent_mail, self._dns_for(config), served.release_key
        )
        self.spool_budget.max_bytes = config.limits.spool_bytes
        self.descriptors.configure(config)
        self.log.format = config.log_format

    def _dns_for(self, config: Config) -> "Dns | None":
        """Keep the cache of answers, unless the resolver has changed."""
        if not config.resolver:
            self._dns = None
        elif not self._dns or self._dns.servers != config.resolver:
            from postsift.scan.lookups import Dns  # slow to import

            self._dns = Dns(
                config.resolver, BackgroundFaults(self.log, self.metrics, Fault.DNS).report
            )
        return self._dns

    def close(self) -> None:
        self.scheduler.close()
        self.corrections_thread.shutdown(wait=False, cancel_futures=True)
        if self._dns:
            self._dns.resolver.close()
        if self.recorder and self.holder:
            self.holder.close()
            self.recorder.close()
