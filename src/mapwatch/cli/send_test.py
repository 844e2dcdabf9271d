"""`mapwatch test-alert`."""

from mapwatch.cli.terminal import Conf, Verbose, terminal
from mapwatch.errors import ConfigError, MapwatchError


def test_alert(conf: Conf, verbose: Verbose = False) -> None:
    """Send a test message to every destination of alerts."""
    with terminal(verbose):
        from mapwatch.alerts.delivery import open_destinations, send_test
        from mapwatch.config import load_config

        config = load_config(conf)
        destinations = open_destinations(config.alerts.destinations)
        if not destinations:
            raise ConfigError(f"{conf} has no alerts.destinations. Add an Apprise address there.")
        failed = []
        for destination in destinations:
            if failure := send_test(destination, config.site):
                failed.append(f"{destination.name}: {failure.reason}")
            else:
                print(f"Sent to {destination.name}.")
        if failed:
            raise MapwatchError(
                f"Could not send to {'; '.join(failed)}. Check the address, its credentials and "
                "that this machine can reach it."
            )
