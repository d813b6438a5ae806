import signal

from ..harness.doctor import findings
from ..harness.files import MIB, assert_holds, noise
from ..harness.metrics import free_port, scrape
from ..harness.service import Service
from ..harness.waiting import DEADLINE, wait_until


def test_doctor_tries_the_bucket(mount, proxy):
    assert findings(mount.path)["bucket"]["verdict"] == "ok"
    wrong_key = ["env", "AWS_SECRET_ACCESS_KEY=wrong"]
    assert "Signature" in findings(mount.store, launcher=wrong_key, code=1)["bucket"]["detail"]
    proxy.go_down()
    assert findings(mount.store, code=1)["bucket"]["verdict"] == "failure"


def test_a_backlog_shows_and_gets_more_time_only_while_it_shrinks(new_machine, proxy, recovered):
    mount, port = new_machine("init"), free_port()
    with Service(mount, "--metrics", str(port)) as service:
        service.wait_for("READY=1")
        proxy.go_down()
        (mount / "a").write_bytes(noise(40 * MIB))
        mount.sync()
        wait_until(lambda: scrape(port)["upload_lag_seconds"] > 0, "the lag")
        assert scrape(port)["upload_backlog_bytes"] >= 40 * MIB
        service.daemon.send_signal(signal.SIGTERM)
        service.wait_for("STOPPING=1")
        assert service.is_silent_for(2)
        proxy.fault = lambda request: "outage" if "/log/" in request.path else None
        service.wait_for("EXTEND_TIMEOUT_USEC=")
        proxy.behave()
        assert service.daemon.wait(DEADLINE) == 0
    assert_holds(recovered(mount) / "a", noise(40 * MIB))
