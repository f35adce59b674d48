"""Chromium's command line, beyond what Playwright passes."""

# Chromium reads only the last --disable-features, so this has to repeat what Playwright turns off.
_PLAYWRIGHT_DISABLES = (
    "AimEnabled",
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "PreconnectToSearch",
    "SuppressFullscreenFromUnfocusedView",
    "TcpPortRandomizationWin",
    "ThirdPartyStoragePartitioning",
    "msEdgeUpdateLaunchServicesPreferredVersion",
    "msForceBrowserSignIn",
)
# Each of these builds a new frame, with its compositor, for every navigation within a site.
_COSTLY = ("RenderDocument", "BackForwardCache", "ProactivelySwapBrowsingInstance")

# Likewise for --blink-settings, with which Playwright tells pages that there is a mouse.
_MOUSE = "primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4"


def flags(*, headed: bool, images: bool) -> list[str]:
    chosen = [f"--disable-features={','.join(_PLAYWRIGHT_DISABLES + _COSTLY)}"]
    if not images:
        chosen.append(f"--blink-settings={_MOUSE},imagesEnabled=false")
    if not headed:
        chosen.append("--disable-gpu")
    return chosen
