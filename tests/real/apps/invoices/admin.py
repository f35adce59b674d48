from django.contrib import admin

from .models import Invoice, Vendor

admin.site.register(Vendor, search_fields=["name"], ordering=["name"])
admin.site.register(Invoice, autocomplete_fields=["vendor"], list_per_page=10)
