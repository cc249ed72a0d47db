import socket
import sys
from email import message_from_bytes, policy
from pathlib import Path

import pandas as pd
import pytest
from plants import TRAINING_DAYS, with_fault
from sites import FAN, Hook, fan, pump, run, shaking_fan, standing, write_site
from support import puad, refusal, says, shell, write

from pumacli.scoring.commit.journal import Commit
from pumacli.scoring.notices.outbox import Notice, Outbox
from pumacli.scoring.notices.receivers import deliver, receivers_of

SCORE = ("score", FAN / "model.puad", "new.csv", "-o", "scores.csv", "-q")


def test_a_notice_waits_for_each_receiver_and_reaches_each_once(site, hook):
    with Hook() as other:
        write_site(top=f'notify = ["{hook.url}", "{other.url}"]')
        write("fan/2.csv", shaking_fan())
        hook.is_down = True
        assert says(run("-q").err, "URL 1", "JSON", "1 notice")
        assert says(Path("site-assets/index.html").read_text("utf-8"), "1 notice", "delivered")
        hook.is_down = False
        assert run("-q", status=4).err == run("-q", status=4).err == ""
        other.shutdown()
    [alert_id] = standing().query("asset == 'fan'")["id"]
    for [message] in (hook.messages, other.messages):
        assert message["title"] == "puad: fan: shake high"
        assert all(words in message["message"] for words in ("fan: alert", alert_id, "expected"))
    assert "delivered" not in Path("site-assets/index.html").read_text("utf-8")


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
    run("--notify", hook.url, status=4)
    assert hook.count("pump: dead feed") == 1 and standing(status=4).set_index("asset")["state"]["pump"] == "silent"


def test_a_run_that_cannot_save_its_state_tells_its_alert_once(site, hook, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    write("fan/2.csv", shaking_fan())
    with monkeypatch.context() as patch:
        patch.setattr(Commit, "finish", fail)
        for _ in range(2):
            run("--notify", hook.url, status=1)
    run("--notify", hook.url)
    assert (hook.count("fan: alert"), hook.count("fan: failed")) == (1, 1)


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


def test_a_long_digest_goes_in_several_messages(hook):
    notices = [Notice("pump", f"id{number}", "high", "", f"id{number}: " + "x" * 900) for number in range(12)]
    (outbox := Outbox(None)).waiting = notices
    deliver([outbox], receivers_of({"pump": [f"mmost://127.0.0.1:{hook.server_port}/token"]}))
    texts = [message["text"] for message in hook.messages]
    assert not outbox.waiting and 1 < len(texts) < 5 and all("".join(texts).count(str(one)) == 1 for one in notices)


@pytest.mark.parametrize(
    "written", ["ntfy://{host}/day/night?mode=private", "gotify://{host}/AdayShift7x, gotify://{host}/AnightShft2x"]
)
def test_each_topic_and_each_url_of_a_variable_is_a_receiver(hook, written, monkeypatch):
    monkeypatch.setenv("URLS", written.format(host=f"127.0.0.1:{hook.server_port}"))
    (outbox := Outbox(None)).waiting = [Notice("pump", "id", "high", "", "hot")]
    hook.refusals = iter([False, True])
    for waiting in (1, 0):
        deliver([outbox], receivers_of({"pump": ["$URLS"]}))
        assert len(outbox.waiting) == waiting
    assert (len(hook.paths), hook.count("hot")) == (3, 2)


@pytest.mark.parametrize("password", ["p@ss/w?rd#1", "100%25 a+b&c:d", "ü, json://x"])
def test_a_variable_may_hold_any_password(hook, password, monkeypatch):
    monkeypatch.setenv("PASSWORD", password)
    monkeypatch.setenv("HOST", f"127.0.0.1:{hook.server_port}")
    [receiver] = receivers_of({"pump": ["json://user:${PASSWORD}@${HOST}/"]})["pump"]
    assert receiver.send([Notice("pump", "id", "high", "", "hot")]) and hook.logins == [f"user:{password}"]


def test_an_old_apprise_is_refused(monkeypatch):
    monkeypatch.setattr("apprise.__version__", "1.9.4")
    assert "certificates" in str(receivers_of({"pump": ["json://127.0.0.1:1"]})["pump"][0].error)


@pytest.mark.parametrize("command", [("run", "site.toml"), (*SCORE, "--state", "s")])
def test_a_run_by_hand_keeps_what_waits_and_what_it_finds_for_cron(site, hook, command):
    def run_on(rows, *notify):
        for name in ("new.csv", "fan/2.csv"):
            write(name, rows)
        puad(*command, *notify, status=(0, 4))

    days = with_fault(shaking_fan(2, hours=2), "flow", TRAINING_DAYS + 1.5, 2, 50)
    hook.is_down = True
    run_on(days[:144], "--notify", hook.url)
    hook.is_down = False
    run_on(days)
    run_on(days, "--notify", hook.url)
    assert (hook.count("shake high"), hook.count("flow high")) == (1, 1)


@pytest.mark.parametrize("command", [("run", "site.toml"), (*SCORE, "--state", "s")])
def test_a_full_disk_is_told_and_loses_nothing(site, hook, command, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    for name in ("new.csv", "fan/2.csv"):
        write(name, shaking_fan())
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        puad(*command, "--notify", hook.url, status=1)
    assert hook.count("No space") and not hook.count("shake high")
    puad(*command, "--notify", hook.url)
    assert hook.count("shake high") == 1
