<?xml version="1.0" encoding="UTF-8"?>
<stock>
  <article sku="01067">
    <name>Café filter</name>
    <shelf>A1</shelf>
    <shelf>B4</shelf>
  </article>
  <article sku="01068">
    <name>Kettle &amp; stand</name>
    <shelf>C2</shelf>
  </article>
</stock>
