<system version="1">
  <cpu numaid="-1" arch="x86_64" vendor="AuthenticAMD" familyid="175" modelid="1"/>
</system>
