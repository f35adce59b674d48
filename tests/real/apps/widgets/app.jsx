// One form of the controls that apps really use. Saving it shows what each library itself holds.
import * as antd from "antd";
import * as mui from "@mui/material";
import { DatePicker, DateTimePicker, LocalizationProvider } from "@mui/x-date-pickers";
import { AdapterDayjs } from "@mui/x-date-pickers/AdapterDayjs";
import { createRoot } from "react-dom/client";
import Select from "react-select";
import AsyncSelect from "react-select/async";

const held = window.held;
const keep = (name, read = (value) => value) => (...values) => (held[name] = read(...values));
const text = (event) => event.target.value;
const vendors = window.vendors.map((label, number) => ({ label, value: `v${number}` }));
const colours = ["Red", "Green", "Blue"].map((label) => ({ label, value: label[0] }));
const search = (words) => fetch("/vendors.json").then(() => vendors.filter(({ label }) => label.includes(words)).slice(0, 20));
const valuesOf = (options) => options.map(({ value }) => value);
const { Item } = antd.Form;

const Ant = () => (
  <antd.Form component="div" initialValues={{ antTags: ["B"] }} onValuesChange={(changed) => Object.assign(held, changed)}>
    <Item label="Ant text" name="antText"><antd.Input maxLength={12} /></Item>
    <Item label="Ant amount" name="antAmount"><antd.InputNumber max={10000} precision={2} /></Item>
    <Item label="Ant vendor" name="antVendor"><antd.Select options={vendors} showSearch={{ optionFilterProp: "label" }} /></Item>
    <Item label="Ant long list" name="antLong"><antd.Select options={vendors} /></Item>
    <Item label="Ant colours" name="antTags"><antd.Select mode="multiple" options={colours} /></Item>
    <Item label="Ant date" name="antDate"><antd.DatePicker /></Item>
    <Item label="Ant British date" name="antBritish"><antd.DatePicker format="DD/MM/YYYY" /></Item>
    <Item label="Ant paid" name="antPaid" valuePropName="checked"><antd.Checkbox /></Item>
    <Item label="Ant switch" name="antSwitch"><antd.Switch /></Item>
    <Item label="Ant colour" name="antRadio"><antd.Radio.Group options={colours} optionType="button" /></Item>
  </antd.Form>
);

const Mui = () => (
  <LocalizationProvider dateAdapter={AdapterDayjs}>
    <mui.TextField label="MUI note" multiline onChange={keep("muiNote", text)} />
    <mui.TextField label="MUI colour" select defaultValue="" onChange={keep("muiSelect", text)} sx={{ width: 200 }}>
      {colours.map(({ label, value }) => <mui.MenuItem key={value} value={value}>{label}</mui.MenuItem>)}
    </mui.TextField>
    <mui.Autocomplete options={vendors} onChange={keep("muiVendor", (_, one) => one?.value)} renderInput={(props) => <mui.TextField {...props} label="MUI vendor" />} />
    <mui.Autocomplete multiple options={colours} onChange={keep("muiTags", (_, all) => valuesOf(all))} renderInput={(props) => <mui.TextField {...props} label="MUI tags" />} />
    <DatePicker label="MUI date" onChange={keep("muiDate")} />
    <DateTimePicker label="MUI moment" onChange={keep("muiMoment", (moment) => moment?.format("YYYY-MM-DD HH:mm"))} />
    <mui.FormControlLabel label="MUI switch" control={<mui.Switch onChange={keep("muiSwitch", (_, on) => on)} />} />
    <mui.FormControl>
      <mui.FormLabel id="size">MUI size</mui.FormLabel>
      <mui.RadioGroup aria-labelledby="size" onChange={keep("muiSize", text)}>
        {["Small", "Large"].map((size) => <mui.FormControlLabel key={size} value={size[0]} label={size} control={<mui.Radio />} />)}
      </mui.RadioGroup>
    </mui.FormControl>
  </LocalizationProvider>
);

const ReactSelect = () => (
  <>
    <div><label>React vendor</label><Select options={vendors} onChange={keep("reactVendor", (one) => one.value)} /></div>
    <label htmlFor="searched">React search</label>
    <AsyncSelect inputId="searched" loadOptions={search} onChange={keep("reactSearch", (one) => one.value)} />
    <Select aria-label="React colours" isMulti options={colours} defaultValue={[colours[2]]} onChange={keep("reactTags", valuesOf)} />
  </>
);

createRoot(document.getElementById("react")).render(<><Ant /><Mui /><ReactSelect /></>);
