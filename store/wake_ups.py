"""Wake-up messages. They carry nothing: a woken worker asks the database what there is to do."""

import logging
from typing import Literal, get_args

from celery import Celery
from kombu.transport import sqlalchemy as sqlalchemy_transport
from sqlalchemy import create_engine, text

from tolmach.store.errors import SetupError

# Short work has a queue of its own, so that it never waits behind a training run.
QueueName = Literal["jobs", "short"]
QUEUES: tuple[QueueName, ...] = get_args(QueueName)
WAKE_TASK = "tolmach.wake"

log = logging.getLogger(__name__)


def worker_queue(worker_id: str) -> str:
    """Return the name of the queue that only this worker listens to, for jobs that it alone has room for."""
    return f"jobs.{worker_id}"


class WakeUps:
    """The Celery application through which workers are woken."""

    def __init__(self, broker_url: str) -> None:
        self._sqlite_url = broker_url.removeprefix("sqla+") if broker_url.startswith("sqla+") else None
        self.celery = Celery("tolmach", set_as_current=False, fixups=[])
        self.celery.conf.update(
            # The read and write forms, because CELERY_BROKER_URL in the environment overrides the plain one.
            broker_read_url=broker_url,
            broker_write_url=broker_url,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            task_ignore_result=True,
            worker_cancel_long_running_tasks_on_connection_loss=False,
            worker_enable_remote_control=False,
            worker_prefetch_multiplier=1,
        )
        # A busy worker must not hold a wake-up that an idle one could use. The brokers need different means.
        if self._sqlite_url:
            self.celery.conf.task_acks_late = True
            sqlalchemy_transport.Transport.polling_interval = 0.2  # it cannot be given as an option
        else:
            self.celery.conf.worker_disable_prefetch = True
            self.celery.conf.broker_transport_options = {"socket_timeout": 10, "socket_connect_timeout": 2}

    def send(self, queue: QueueName) -> None:
        """Wake any one worker, after the commit that made the work. If that fails, the reconciler sends again."""
        self._send(queue)

    def send_to_worker(self, worker_id: str) -> None:
        """Wake this very worker for a job."""
        self._send(worker_queue(worker_id))

    def probe(self) -> str:
        """Return the broker's address without its password. Raise `SetupError` if it does not answer."""
        with self.celery.connection_for_write(transport_options={"max_retries": 0}) as connection:
            try:
                connection.ensure_connection(max_retries=0)
            except Exception as error:
                raise SetupError(f"Cannot use the broker {connection.as_uri()}: {error}") from None
            return str(connection.as_uri())

    def _send(self, queue: str) -> None:
        try:
            with self.celery.connection_for_write(transport_options={"max_retries": 0}) as connection:
                self.celery.send_task(WAKE_TASK, queue=queue, connection=connection, retry=False)
        except Exception as error:
            log.warning("Could not wake a worker; will try again. %s: %s", type(error).__name__, error)

    def forget_delivered(self) -> None:
        """Delete the messages that have been delivered, which the SQLite broker never does by itself."""
        if self._sqlite_url:
            engine = create_engine(self._sqlite_url)
            with engine.begin() as connection:
                connection.execute(text("DELETE FROM kombu_message WHERE visible = 0"))
            engine.dispose()
