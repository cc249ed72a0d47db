import socket
import sys
from email import message_from_bytes, policy
from pathlib import Path

import pandas as pd
import pytest
from plants import TRAINING_DAYS, with_fault
from sites import FAN, Hook, fan, pump, run, shaking_fan, standing, write_site
from support import puad, refusal, says, shell, write

from pumacli.scoring.resume.delivery import Delivery

SCORE = ("score", FAN / "model.puad", "new.csv", "-o", "scores.csv", "-q")


def test_a_notice_waits_for_each_receiver_and_reaches_each_once(site, hook):
    with Hook() as other:
        write_site(top=f'notify = ["{hook.url}", "{other.url}"]')
        write("fan/2.csv", shaking_fan())
        hook.is_down = True
        assert says(run("-q").err, "URL 1", "JSON", "1 notice")
        assert says(Path("site-assets/index.html").read_text(), "1 notice", "delivered")
        hook.is_down = False
        assert run("-q", status=4).err == run("-q", status=4).err == ""
        other.shutdown()
    [alert_id] = standing().query("asset == 'fan'")["id"]
    for [message] in (hook.messages, other.messages):
        assert message["title"] == "puad: fan: shake high"
        assert all(words in message["message"] for words in ("fan: alert", alert_id, "expected"))
    assert not list(Path("site-assets").rglob("*.notices"))


def test_a_storm_is_one_digest_with_the_worst_first(site, hook):
    write("pump/2.csv", with_fault(pump(1), "bearing", TRAINING_DAYS + 0.2, 100, 30).assign(vibration=None))
    write("fan/2.csv", shaking_fan())
    run("--notify", hook.url)
    [message] = hook.messages
    lines = message["message"].split("\n\n")
    assert message["title"] == 'puad: 3 notices of "pump", "fan"' and "without readings" in lines[2]


def test_an_asset_may_have_receivers_of_its_own(site, hook):
    write_site(fan=f'notify = "{hook.url}"')
    write("pump/2.csv", with_fault(pump(1), "bearing", TRAINING_DAYS + 0.5, 100, 30))
    write("fan/2.csv", shaking_fan())
    run()
    assert (hook.count("fan: alert"), hook.count("pump")) == (1, 0)


def test_a_failure_and_a_dead_feed_are_told_once_and_again_after_they_were_away(site, hook):
    for told in (1, 2):
        write_site(top=f'notify = "{hook.url}"', fan='max_age = "1d"')
        write("pump/2.csv", "not,an\nexport,at all\n")
        for _ in range(2):
            said = run("-q", status=1).err
            assert "stale data" in said and "2.csv" in said
            assert (hook.count("pump: failed"), hook.count("fan: dead feed")) == (told, told)
        Path("pump/2.csv").unlink()
        run(status=4)
        assert set(standing(status=4)["state"]) == {"silent", "ok"}
        write_site(top=f'notify = "{hook.url}"', fan='max_age = "36000d"')
        run()


def test_a_feed_that_falls_behind_the_others_is_dead(site, hook):
    write("fan/2.csv", fan(3))
    run("--notify", hook.url)
    assert hook.count("pump: dead feed") == 1 and standing().set_index("asset")["state"]["pump"] == "silent"


def test_a_run_that_cannot_save_its_state_tells_its_alert_once(site, hook, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    write("fan/2.csv", shaking_fan())
    with monkeypatch.context() as patch:
        patch.setattr(Delivery, "commit", fail)
        for _ in range(2):
            run("--notify", hook.url, status=1)
    run("--notify", hook.url, status=4)
    assert (hook.count("fan: alert"), hook.count("No space")) == (1, 1)


@pytest.mark.parametrize("written", ["{url}", "$HOOK", "json://user:${{PASSWORD}}@127.0.0.1:{port}/t0ken"])
def test_secrets_reach_no_message_report_or_file(site, hook, monkeypatch, written):
    monkeypatch.setenv("HOOK", hook.url)
    monkeypatch.setenv("PASSWORD", "hunter2")
    url = written.format(url=hook.url, port=hook.server_port)
    write("fan/2.csv", shaking_fan())
    write("new.csv", shaking_fan())
    hook.is_down = True
    runs = [
        run("--notify", url),
        run("--notify", url, "--check", status=1),
        puad(*SCORE, "--notify", url, "--state", "s", "--report", "r.html"),
        run("--notify", hook.url.replace("json", "unknown"), status=1),
    ]
    texts = [(one.out + one.err).encode() for one in runs] + [p.read_bytes() for p in Path().rglob("*") if p.is_file()]
    assert Path("s.notices").exists() and not [text for text in texts if b"hunter2" in text or b"t0ken" in text]
    hook.is_down = False
    run("--notify", url, status=4)
    assert hook.count("fan: alert") == 1


def test_an_unusable_url_is_named_and_its_notices_wait(site, hook, monkeypatch):
    write_site(pump='notify = "$LATER"', fan=f'notify = "{hook.url}"')
    write("pump/2.csv", with_fault(pump(1), "bearing", TRAINING_DAYS + 0.5, 100, 30))
    write("fan/2.csv", shaking_fan())
    assert "the variable LATER" in run(status=1).err and (hook.count("fan: alert"), hook.count("pump")) == (1, 0)
    monkeypatch.setenv("LATER", hook.url)
    write_site(pump='notify = "$LATER"\nlimt = 3')
    run(status=1)
    assert (hook.count("pump: alert"), hook.count("limt")) == (1, 1)


def test_without_the_extra_the_error_says_what_to_install(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    write("new.csv", fan(1))
    write("fan/2.csv", fan(1))
    for command in (("run", "site.toml"), SCORE):
        assert "pip install '.[notify]'" in refusal(*command, "--notify", "json://127.0.0.1:1")


def test_check_sends_a_test_notice(site, hook):
    assert "took a test notice" in run("--check", "--notify", hook.url).out
    assert hook.count("a test") == 1


def test_score_keeps_a_notice_until_it_is_delivered(site, hook):
    write("new.csv", shaking_fan())
    command = (*SCORE, "--state", "fan.state", "--notify", hook.url)
    hook.is_down = True
    assert "did not take" in puad(*command).err
    assert len(puad("status", *Path().glob("fan.state*")).frame) == 1
    hook.is_down = False
    for _ in range(2):
        puad(*command, "--max-age", "1d", status=4)
    assert (hook.count("fan: alert"), hook.count("stale data")) == (1, 1)


def test_score_without_a_state_fails_if_its_notice_is_refused(site, hook):
    write("new.csv", shaking_fan())
    puad(*SCORE, "--notify", hook.url)
    assert hook.count("shake high") == 1
    hook.is_down = True
    assert "not delivered" in refusal(*SCORE, "--notify", hook.url)


def test_follow_sends_notices(site, hook):
    write("new.csv", shaking_fan())
    done = shell(f"cat new.csv | puad score {FAN}/model.puad - --follow --notify {hook.url}")
    assert done.returncode == 0, done.stderr
    assert hook.count("shake high") == 1


def test_mail_arrives_with_the_users_names_as_text():
    controller = pytest.importorskip("aiosmtpd.controller", reason="needs aiosmtpd, a mail server")
    mails = []

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):
            mails.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"mailto://127.0.0.1:{port}?from=puad@plant.test&to=shift@plant.test&format=html"
    write("site.toml", f'window = "30min"\nbag = "4h"\nnotify = "{url}"\n[assets."Lüfter 1"]\ninput = "fan.csv"')
    readings = pd.concat([fan(TRAINING_DAYS, 0, 3), shaking_fan()]).rename(columns={"shake": "<b>shake</b>"})
    write("fan.csv", readings[:-144])
    run()
    write("fan.csv", readings)
    assert "did not take" in run().err
    (server := controller.Controller(Mailbox(), hostname="127.0.0.1", port=port)).start()
    try:
        run(status=4)
    finally:
        server.stop()
    [mail] = mails
    assert (mail["To"], mail["Subject"]) == ("shift@plant.test", "puad: Lüfter 1: <b>shake</b> high")
    html = mail.get_body(["html"]).get_content()
    assert "&lt;b&gt;shake" in html and standing()["id"][0] in html
