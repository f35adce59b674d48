import time

import streamlit as st

region = st.text_input("Region", st.query_params["region"])
time.sleep(float(st.query_params["seconds"]))
st.metric("Total", f"total of {region}")
