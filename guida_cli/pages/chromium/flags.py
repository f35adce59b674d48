"""Chromium's command line."""

_QUIET = (
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-field-trial-config",
    "--disable-search-engine-choice-screen",
    "--disable-sync",
    "--password-store=basic",
    "--use-mock-keychain",
)
_UNATTENDED = (
    "--allow-pre-commit-input",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-hang-monitor",
    "--disable-popup-blocking",
    "--disable-prompt-on-repost",
    # A container's /dev/shm is small, and a server has no GPU for WebGL.
    "--disable-dev-shm-usage",
    "--enable-unsafe-swiftshader",
    "--force-color-profile=srgb",
)
_DISABLED_FEATURES = (
    # These make requests of their own.
    "AimEnabled",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PreconnectToSearch",
    "Translate",
    # These would open another URL than the one asked for.
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    # A sign-in must outlast its window, and be found again by its origin alone.
    "DestroyProfileOnBrowserClose",
    "ThirdPartyStoragePartitioning",
    # These hide a page or a redirect from DevTools for a moment.
    "PaintHolding",
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    # Each of these builds a new frame, with its compositor, for every navigation within a site.
    "RenderDocument",
    "BackForwardCache",
    "ProactivelySwapBrowsingInstance",
    # A spare renderer serves only the profile that it was started for, so with a profile for each item it is wasted.
    "SpareRendererForSitePerProcess",
)
_MOUSE = "primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4"


def flags(*, headed: bool, images: bool) -> list[str]:
    """Those that bear on how pages load. The headless shell isolates sites only if it is told to."""
    return [
        "--site-per-process",
        f"--disable-features={','.join(_DISABLED_FEATURES)}",
        f"--blink-settings={_MOUSE}{'' if images else ',imagesEnabled=false'}",
        *([] if headed else ["--disable-gpu"]),
    ]


def launch_flags(*, headed: bool, sandbox: bool) -> list[str]:
    return [
        "--remote-debugging-pipe",
        "--no-startup-window",
        *_QUIET,
        *_UNATTENDED,
        *([] if headed else ["--headless", "--hide-scrollbars", "--mute-audio"]),
        *([] if sandbox else ["--no-sandbox"]),
    ]
