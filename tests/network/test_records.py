"""A record that is posted is sent whole or refused, and never taken for options."""

import json

SMS = {"to": "+49", "body": "Hello"}


def test_javascript_sends_a_record_whole_or_says_that_it_cannot_tell(project, site):
    errors = project.run(
        "post.js",
        """
        async function main() {
          const post = (...values) => g.http.post("URL", ...values).then(() => null, (error) => error.message);
          g.store.put("out", "mail", { body: "Hello", headers: { a: "b" } });
          const mail = g.store.get("out", "mail").data;
          const sent = [
            await post(g.input),
            await post({ ...g.input }),
            await post(mail, {}),
            await post({ body: mail }),
            await post(null, mail),
            await post({ body: "Hello", timeout: 9000 }),
          ];
          const refused = [
            await post(mail),
            await post({ body: "Hello" }),
            await post({ body: g.input, header: {} }),
            await post("Hello", { body: "Bye" }),
          ];
          return { sent, refused };
        }
        """.replace("URL", site.page("")),
        "--input",
        json.dumps(SMS),
    )
    sms, mail = b'{"to":"+49","body":"Hello"}', b'{"body":"Hello","headers":{"a":"b"}}'
    assert errors["sent"] == [None] * 6
    assert [request.body for request in site.requests] == [sms, sms, mail, mail, b"Hello", b"Hello"]
    *unclear, twice = errors["refused"]
    assert all("write (url, record, {})" in error for error in unclear)
    assert '"header" is no option' in unclear[-1]
    assert '"body" twice' in twice


def test_python_sends_any_record_whole(project, site):
    record = {"body": "Hello", "headers": {"a": "b"}, "timeout": 5}
    code = f"async def main(g):\n    await g.http.post('{site.page('')}', g.input)\n    return 1"
    project.run("post.py", code, "--input", json.dumps(record))
    assert json.loads(site.requests[0].body) == record
