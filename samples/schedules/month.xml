<?xml version="1.0" encoding="UTF-8"?>
<input>
  <month>${fechaHoy('%Y-%m')}</month>
  <region>${parametro('region')}</region>
  <at>${hora()}</at>
</input>
