from codegen import FILES, ROOT

for name, text in FILES.items():
    (ROOT / name).parent.mkdir(exist_ok=True)
    (ROOT / name).write_text(text(), encoding="utf-8")
    print(name)
