#!/bin/sh
# WordPress, MediaWiki and DokuWiki as Debian packs them. The tests run them with PHP's own server.
set -eu

if ! ls -d /usr/share/wordpress /usr/share/mediawiki /usr/share/dokuwiki /usr/sbin/mariadbd >/dev/null 2>&1; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq
    # nginx and php-cgi are named so that apt does not choose Apache, which would start itself.
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
        nginx php-cgi php-cli php-mysql php-sqlite3 mariadb-server-core mariadb-client-core \
        wordpress wordpress-theme-twentytwentyone mediawiki dokuwiki >/dev/null
fi
