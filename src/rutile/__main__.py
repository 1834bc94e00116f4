from rutile.cli.main import app

app(prog_name="rutile")
