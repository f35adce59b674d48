import pytest

SITEMAP = """
<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:image="urn:images">
  <url>
    <loc> https://a.example/ü?a=1&amp;b=2 </loc>
    <image:image><image:loc>https://a.example/1.png</image:loc></image:image>
  </url>
  <url><lastmod>2027-05-01</lastmod><loc><![CDATA[https://a.example/2]]></loc></url>
</urlset>
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_each_page_is_a_record_and_its_images_are_not(files, encoding):
    assert [(record.place, record.value) for record in files.records("a.xml", SITEMAP.encode(encoding))] == [
        (4, {"url": "https://a.example/ü?a=1&b=2"}),
        (8, {"url": "https://a.example/2", "lastmod": "2027-05-01"}),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<html></html>", "line 1: this is not a sitemap"),
        (SITEMAP.replace("&amp;", "&"), "line 5: this is not XML"),
        (SITEMAP.removesuffix("</urlset>\n"), "line 9: this is not XML"),
        ("<urlset>\n<url/></urlset>", "line 2: this entry has no <loc>"),
        ("<urlset><url><loc>/a</loc></url></urlset>", "line 1: '/a' is not a full URL"),
        ("<urlset><url><loc>a</loc><loc>b</loc></url></urlset>", "line 1: this <url> has a second <loc>"),
        ('<!DOCTYPE u [<!ENTITY a "x"><!ENTITY b "&a;&a;">]><urlset>&b;</urlset>', "line 1: XML entities"),
        ('<!DOCTYPE u SYSTEM "absent.dtd"><urlset/>', "line 1: XML entities and external DTDs"),
        ("<urlset>" + "<a>" * 1000, "line 1: the data is nested deeper"),
    ],
)
def test_anything_but_a_sound_sitemap_is_refused(files, content, message):
    assert files.refusal("a.xml", content, format="sitemap").startswith(f"a.xml, {message}")
