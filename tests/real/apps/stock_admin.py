"""Django's admin over a table of prices and dates, which it shows in the language that the URL begins with."""

import datetime
import decimal
import sys

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, models

CONTRIB = "django.contrib"
settings.configure(
    SECRET_KEY="for tests",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    USE_THOUSAND_SEPARATOR=True,
    USE_TZ=False,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "stock.db"}},
    INSTALLED_APPS=[f"{CONTRIB}.{name}" for name in ("admin", "auth", "contenttypes", "sessions")],
    MIDDLEWARE=[
        f"{CONTRIB}.sessions.middleware.SessionMiddleware",
        "django.middleware.locale.LocaleMiddleware",
        f"{CONTRIB}.auth.middleware.AuthenticationMiddleware",
    ],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}],
)
django.setup()


def site_of(model):
    from django.contrib import admin

    class OpenSite(admin.AdminSite):
        def has_permission(self, request):
            return True

    class Listing(admin.ModelAdmin):
        list_display, list_display_links = ("code", "price", "day", "counted"), None

        def has_view_permission(self, request, obj=None):
            return True

    (site := OpenSite()).register(model, Listing)
    return site


class Stock(models.Model):
    code = models.CharField(max_length=9, primary_key=True)
    price = models.DecimalField(max_digits=12, decimal_places=3)
    day = models.DateField()
    counted = models.DateTimeField()

    class Meta:
        app_label = "auth"
        db_table = "stock"


if __name__ == "__main__":
    from django.conf.urls.i18n import i18n_patterns
    from django.urls import path

    urlpatterns = i18n_patterns(path("", site_of(Stock).urls))
    with connection.schema_editor() as editor:
        editor.create_model(Stock)
    for n in range(48):
        moment = datetime.datetime(2024, n % 12 + 1, n % 28 + 1, n % 24, 30 * (n // 24))
        price = decimal.Decimal((-3) ** (n % 20)) / 1000
        Stock.objects.create(code=f"S{n}", price=price, day=moment.date(), counted=moment)
    call_command("runserver", f"127.0.0.1:{sys.argv[1]}", "--noreload", "--skip-checks")
