"""WordPress, MediaWiki and DokuWiki, each with a few articles and an administrator.

Each is changed through its own tools, and read back from its own database, so no check relies on guida.
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from hashlib import md5

from tests.harness import until

PASSWORD = "correct-horse-battery-7"
PHP = ["php", "-d", "opcache.enable_cli=1", "-d", "opcache.revalidate_freq=0", "-d", "display_errors=0"]
TITLES = ["Assam", "Darjeeling", "Oolong", "Sencha", "Rooibos", "Removing stains", "Maintenance of kettles"]
SECRET = "Staff prices"


def text_of(title):
    """Its last word is in no other article."""
    return f"All that we know about {title.lower()}, from the leaf to the cup. Its mark is {mark_of(title)}."


def mark_of(title):
    return "zq" + re.sub(r"\W", "", title.lower())


def run(*command, input=None, **variables):
    done = subprocess.run(
        [str(part) for part in command],
        input=input,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def serve_php(serve, root, prepare, **variables):
    command = *PHP, "-S", "127.0.0.1:PORT", "-t", root
    return serve(*command, prepare=prepare, PHP_CLI_SERVER_WORKERS="4", **variables)


def login_script(form, user_field, password_field, more="{}", action=None):
    """It sends the form as a browser would, with its hidden fields."""
    return f"""async def main(g):
    await g.nav.navigate_to_url({form!r})
    hidden = await g.dom.extract_records("[method=post] [type=hidden]", {{"name": "@name", "value": "@value"}})
    fields = {{one["name"]: one["value"] or "" for one in hidden}} | {more}
    await g.http.post({action or form!r}, form=fields | {{{user_field!r}: "admin", {password_field!r}: {PASSWORD!r}}})
    g.store.increment("sign-ins", "count")
"""


class WordPress:
    _CONFIG = """<?php
define('DB_NAME', 'wp'); define('DB_USER', 'root'); define('DB_PASSWORD', ''); define('DB_HOST', 'localhost:%s');
define('WP_HOME', '%s'); define('WP_SITEURL', WP_HOME); define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true); define('AUTOMATIC_UPDATER_DISABLED', true);
define('WP_DEFAULT_THEME', 'twentytwentyone');
foreach (['AUTH', 'LOGGED_IN', 'NONCE'] as $use) foreach (['KEY', 'SALT'] as $part)
    define("{$use}_$part", "$use $part");
$table_prefix = 'wp_';
if (!defined('ABSPATH')) define('ABSPATH', __DIR__ . '/');
require_once ABSPATH . 'wp-settings.php';
"""

    def __init__(self, serve, home):
        self._root, self._socket = (
            shutil.copytree("/usr/share/wordpress", home / "site", ignore_dangling_symlinks=True),
            home / "db",
        )
        options = (
            "--no-defaults",
            f"--datadir={home}/data",
            f"--user={os.getuid()}",
            "--innodb-log-file-size=8M",
        )
        run("mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-test-db")
        serve(
            "/usr/sbin/mariadbd",
            *options,
            f"--socket={self._socket}",
            "--bind-address=127.0.0.1",
            "--port=PORT",
        )
        until(self._socket.exists, "the database")
        self._sql("CREATE DATABASE wp")

        def prepare(port):
            (self._root / "wp-config.php").write_text(
                self._CONFIG % (self._socket, f"http://127.0.0.1:{port}")
            )

        self.url = self.start = serve_php(serve, self._root, prepare) + "/"
        self._php(
            f"""require ABSPATH . 'wp-admin/includes/upgrade.php';
            wp_install('Tea', 'admin', 'admin@tea.test', true, '', '{PASSWORD}');""",
            first="define('WP_INSTALLING', true); function wp_new_blog_notification() {}",
        )
        self._php(
            """foreach (get_posts(['post_type' => ['post', 'page'], 'post_status' => 'any']) as $sample)
                wp_delete_post($sample->ID, true);
            update_option('show_avatars', 0); update_option('default_pingback_flag', 0);
            update_option('posts_per_page', 5); $GLOBALS['wp_rewrite']->set_permalink_structure('');
            wp_insert_term('Green', 'category'); wp_insert_term('Black', 'category');"""
        )
        for title in TITLES:
            self.write(title, text_of(title))
        self.write(SECRET, text_of(SECRET), "private")
        self._php(
            """foreach (get_posts(['numberposts' => 3]) as $number => $post) wp_insert_comment([
                'comment_post_ID' => $post->ID, 'comment_content' => 'Nice', 'comment_approved' => $number % 2]);"""
        )
        # WordPress writes some of its defaults when anyone first opens a page.
        run("curl", "--silent", "--fail", "--noproxy", "*", self.url)
        self.login = login_script(f"{self.url}wp-login.php", "log", "pwd")

    def write(self, title, text, status="publish"):
        post = {"post_title": title, "post_content": text, "post_status": status, "post_author": 1}
        post |= {"ID": self._ids().get(title, 0), "post_excerpt": "A short note.", "post_category": [2]}
        # Posts of one second are listed in any order, which would be a real change.
        if not post["ID"]:
            post["post_date"] = f"2024-01-01 10:{max(map(int, self._ids().values()), default=0):02}:00"
        self._php(
            f"$post = json_decode('{json.dumps(post)}', true); "
            "$post['ID'] ? wp_update_post($post) : wp_insert_post($post);"
        )

    def delete(self, title):
        self._php(f"wp_delete_post({self._ids()[title]}, true);")

    def articles(self):
        return {title: f"{self.url}?p={id}" for title, id in self._ids().items()}

    def state(self):
        """Without what WordPress notes by itself when someone looks: caches, sessions and empty drafts."""
        own = "option_name NOT REGEXP 'transient|^cron$|^can_compress|^recently_|^https_detection'"
        tables = {
            "posts": "post_status <> 'auto-draft'",
            "postmeta": "TRUE",
            "comments": "TRUE",
            "terms": "TRUE",
            "term_relationships": "object_id IN (SELECT ID FROM wp.wp_posts WHERE post_status <> 'auto-draft')",
            "users": "TRUE",
        }
        found = {
            table: self._sql(f"SELECT * FROM wp.wp_{table} WHERE {kept}") for table, kept in tables.items()
        }
        return found | {
            "options": self._sql(f"SELECT option_name, option_value FROM wp.wp_options WHERE {own}")
        }

    def end_sessions(self):
        self._sql("DELETE FROM wp.wp_usermeta WHERE meta_key = 'session_tokens'")

    def _ids(self):
        rows = self._sql(
            "SELECT post_title, ID FROM wp.wp_posts WHERE post_status IN ('publish', 'private') AND post_type = 'post'"
        )
        return dict(row.split("\t") for row in rows)

    def _sql(self, sql):
        return run("mariadb", "--no-defaults", "-uroot", f"--socket={self._socket}", "-Ne", sql).splitlines()

    def _php(self, code, first=""):
        run(
            "php",
            input=f"<?php {first} $_SERVER['HTTP_HOST'] = '127.0.0.1'; require '{self._root}/wp-load.php'; {code}",
        )


class MediaWiki:
    _ROOT = "/usr/share/mediawiki"

    def __init__(self, serve, home):
        self._home, self._settings = home, home / "LocalSettings.php"

        def prepare(port):
            places = (
                f"--dbpath={home}",
                f"--confpath={home}",
                f"--server=http://127.0.0.1:{port}",
                "--scriptpath=",
            )
            self._tool(
                "install",
                "--dbtype=sqlite",
                "--dbname=wiki",
                *places,
                f"--pass={PASSWORD}",
                "--skins=Vector",
                "Tea",
                "admin",
            )
            self._set("$wgPingback = false; $wgEnableEmail = false; $wgPasswordAttemptThrottle = [];")
            self._set(f"$wgCacheDirectory = '{home}/cache'; $wgJobRunRate = 0;")

        self.url = serve_php(serve, self._ROOT, prepare, MW_CONFIG_FILE=str(self._settings)) + "/"
        self.start = self.url
        self._titles = []
        for title in [*TITLES, SECRET]:
            self.write(title, text_of(title))
        self._edit("Bush tea", "#REDIRECT [[Rooibos]]")
        self.login = login_script(f"{self.url}index.php?title=Special:UserLogin", "wpName", "wpPassword")

    def make_private(self):
        self._set("$wgGroupPermissions['*']['read'] = false; $wgGroupPermissions['*']['edit'] = false;")

    def write(self, title, text):
        self._edit(title, f"{text}\n\n== Brewing ==\nWith hot water.")
        if title not in self._titles:
            self._titles.append(title)
            self._edit("Main Page", "".join(f"* [[{one}]]\n" for one in [*self._titles, "Bush tea"]))

    def delete(self, title):
        self._tool("deleteBatch", input=title)
        self._tool("runJobs")

    def articles(self):
        rows = self._sql("SELECT page_title FROM page WHERE page_namespace = 0 AND NOT page_is_redirect")
        return {
            name.replace("_", " "): f"{self.url}index.php/{name}" for (name,) in rows if name != "Main_Page"
        }

    def state(self):
        tables = "revision", "archive", "logging", "watchlist", "user_properties", "user_groups", "ipblocks"
        found = {table: self._sql(f"SELECT * FROM {table}") for table in (*tables, "page_restrictions")}
        return found | {"pages": self._sql("SELECT page_title, page_latest FROM page")}

    def end_sessions(self):
        self._tool("invalidateUserSessions", "--user=Admin")

    def _edit(self, title, text):
        self._tool("edit", title, input=text)
        self._tool("runJobs")

    def _set(self, line):
        self._settings.write_text(f"{self._settings.read_text()}\n{line}\n")

    def _sql(self, sql):
        with closing(sqlite3.connect(self._home / "wiki.sqlite")) as db:
            return db.execute(sql).fetchall()

    def _tool(self, name, *arguments, input=None):
        variables = {"MW_CONFIG_FILE": str(self._settings)} if self._settings.exists() else {}
        run("php", f"{self._ROOT}/maintenance/{name}.php", *arguments, input=input, **variables)


class DokuWiki:
    """Its database is a folder of text files."""

    def __init__(self, serve, home):
        root = shutil.copytree("/usr/share/dokuwiki", home / "site", ignore_dangling_symlinks=True)
        self._conf = shutil.copytree("/etc/dokuwiki", root / "conf", ignore_dangling_symlinks=True)
        self._root, self._data = root, home / "data"
        (root / "inc/preload.php").unlink()
        for folder in [
            "pages",
            "attic",
            "media",
            "media_attic",
            "meta",
            "media_meta",
            "cache",
            "index",
            "locks",
            "tmp",
            "log",
        ]:
            (self._data / folder).mkdir(parents=True)
        settings = {
            "savedir": str(self._data),
            "useacl": 1,
            "superuser": "@admin",
            "updatecheck": 0,
            "dnslookups": 0,
        }
        settings |= {
            "license": "",
            "auth_security_timeout": 0,
            "indexdelay": 0,
            "title": "Tea",
            "passcrypt": "md5",
        }
        (self._conf / "local.php").write_text(
            "<?php\n" + "".join(f"$conf[{k!r}] = {v!r};\n" for k, v in settings.items())
        )
        (self._conf / "acl.auth.php").write_text("* @ALL 2\nstaff_prices @ALL 0\n")
        (self._conf / "users.auth.php").write_text(
            f"admin:{md5(PASSWORD.encode()).hexdigest()}:Ada:a@tea.test:admin,user\n"
        )
        self.url = self.start = serve_php(serve, root, lambda _: None) + "/"
        self._titles = []
        for title in [*TITLES, SECRET]:
            self.write(title, text_of(title))
        self.login = login_script(
            f"{self.url}doku.php?id=start&do=login", "u", "p", '{"do": "login"}', f"{self.url}doku.php"
        )

    def write(self, title, text):
        self._save(title, f"====== {title} ======\n{text}\n")
        if title not in self._titles:
            self._titles.append(title)
            self._save("start", "====== Tea ======\n" + "".join(f"  * [[{one}]]\n" for one in self._titles))

    def delete(self, title):
        self._save(title, "")

    def articles(self):
        titles = (title for title in self._titles if self._file(title).exists())
        return {title: f"{self.url}doku.php?id={self._file(title).stem}" for title in titles}

    def state(self):
        files = [
            *self._conf.rglob("*"),
            *(self._data / "pages").rglob("*"),
            *(self._data / "locks").glob("*.lock"),
        ]
        files += (self._data / "meta").glob("*.mlist")
        return {file.name: file.read_bytes().splitlines() for file in files if file.is_file()}

    def end_sessions(self):
        """Its cookie has the password, under this key."""
        (self._data / "meta/_htcookiesalt2").write_text(os.urandom(32).hex())

    def _file(self, title):
        return self._data / f"pages/{title.lower().replace(' ', '_')}.txt"

    def delay_indexing(self):
        """As by default: a page is marked noindex and nofollow for five days after an edit."""
        self._conf.joinpath("local.php").write_text(
            self._conf.joinpath("local.php").read_text().replace("indexdelay", "unused")
        )

    def _save(self, title, text):
        """Empty text deletes the page."""
        setup = (
            f"define('DOKU_INC', '{self._root}/'); define('NOSESSION', 1); require DOKU_INC . 'inc/init.php';"
        )
        run(
            "php",
            input=f"<?php {setup} saveWikiText('{self._file(title).stem}', {json.dumps(text)}, 'edit');",
        )
        shutil.rmtree(self._data / "cache")
        (self._data / "cache").mkdir()
