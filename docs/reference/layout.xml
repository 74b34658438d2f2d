<!-- A class's description and example come before its members. Other pages keep the default. -->
<doxygenlayout version="1.0">
  <class>
    <includes visible="yes"/>
    <detaileddescription title="Description"/>
    <inheritancegraph visible="yes"/>
    <memberdecl>
      <nestedclasses visible="yes" title=""/>
      <publictypes title=""/>
      <publicattributes title=""/>
      <publicstaticattributes title=""/>
      <publicstaticmethods title=""/>
      <publicmethods title=""/>
      <protectedtypes title=""/>
      <protectedattributes title=""/>
      <protectedstaticmethods title=""/>
      <protectedmethods title=""/>
      <friends title=""/>
      <membergroups visible="yes"/>
    </memberdecl>
    <memberdef>
      <typedefs title=""/>
      <enums title=""/>
      <variables title=""/>
      <constructors title=""/>
      <functions title=""/>
      <related title=""/>
    </memberdef>
    <allmemberslink visible="yes"/>
  </class>
</doxygenlayout>
