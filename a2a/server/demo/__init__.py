"""`a2a-server demo` runs a scripted example on a temporary instance."""

import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from a2a.server.demo.admin import Admin
from a2a.server.demo.attack import GuardDemo
from a2a.server.demo.invoices import InvoiceDemo
from a2a.server.demo.jobs import JobDemo
from a2a.server.demo.narration import DemoFailed, heading
from a2a.server.demo.sample_activity import SampleActivity
from a2a.server.temporary_instance import TemporaryInstance
from a2a.server.up import stopped_by_signals
from a2a_comms import A2AError

SETTINGS = {"A2A_WEB_WORKERS": "1", "A2A_WEBHOOK_ALLOW_NETS": "127.0.0.1"}


@click.command(epilog="Example: a2a-server demo")
@click.option("--keep", is_flag=True, help="Then leave it running, to look at the dashboard.")
@click.option("--guard", is_flag=True, help="Instead, watch the guard contain a fooled agent.")
def demo(keep: bool, guard: bool) -> None:
    """Watch agents work together on a throw-away instance."""
    if guard and keep:
        raise click.UsageError("--guard and --keep are two demos. Choose one.")
    click.echo("Starting a throw-away instance...", err=True)
    with ExitStack() as stack:
        stack.enter_context(stopped_by_signals())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="a2a-demo-")))
        instance = stack.enter_context(TemporaryInstance(folder, SETTINGS))
        try:
            if guard:
                GuardDemo(instance, stack).run()
            else:
                _run_main_demo(instance, stack, keep)
        except A2AError as error:
            raise DemoFailed(error.message) from None
    if guard:
        heading("Stopped, and its data is gone. To guard an agent of your own: a2a guard init")
        return
    advice = "" if keep else " Add --keep to look around the dashboard."
    heading(f"Stopped, and its data is gone.{advice} To run your own, use `up` in place of `demo`.")


def _run_main_demo(instance: TemporaryInstance, stack: ExitStack, keep: bool) -> None:
    invoices = InvoiceDemo(instance, stack)
    invoices.run()
    heading("An admin turns the switch off in the dashboard, and registers more agents")
    admin = Admin(instance, stack)
    admin.turn_switch_off()
    jobs = JobDemo(instance, stack, admin)
    jobs.run()
    if keep:
        invoices.receiver.serve_in_background()
        activity = SampleActivity(instance, stack, jobs)
        with suppress(KeyboardInterrupt):
            activity.populate()
            activity.keep_talking()
